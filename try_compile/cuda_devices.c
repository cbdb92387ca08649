/* Which driver is loaded, which GPUs does it see, and what can they do?
 *
 * Prints these lines, where it knows them:
 *   module=<the kernel module's banner>
 *   reachable, if the module's control device can be opened
 *   no-driver <the loader's complaint>, and nothing more
 *   library=<the file that the loader chose>
 *   driver=<1000 * major + 10 * minor>
 *   gpu=<architecture> mode=<compute mode> has=<capability>,... <name>, for each visible GPU
 *   error=<CUDA code>
 * The driver applies CUDA_VISIBLE_DEVICES. No context is made, so a busy GPU answers too. Valid as
 * C, C++ and CUDA. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for dladdr */
#endif
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define OPEN_DRIVER() ((void*)LoadLibraryA("nvcuda.dll"))
#define FIND(library, name) ((void*)GetProcAddress((HMODULE)(library), name))
#else
#include <dlfcn.h>
/* Not libcuda.so, which may be the toolkit's link stub. */
#define OPEN_DRIVER() dlopen("libcuda.so.1", RTLD_NOW)
#define FIND(library, name) dlsym(library, name)
#endif

enum {
  compute_mode = 20,
  compute_capability_major = 75,
  compute_capability_minor = 76,
  managed_memory = 83,
  concurrent_managed_access = 89,
  memory_pools = 115
};

static int (*get_device)(int*, int);
static int (*get_attribute)(int*, int, int);
static int (*get_name)(char*, int, int);
static int (*can_access_peer)(int*, int, int);

/* Copies the address, since ISO C has no cast from an object pointer to a function pointer. */
static int load(void* library, const char* name, void* function) {
  void* address = FIND(library, name);
  memcpy(function, &address, sizeof address);
  return address != NULL;
}

static void print_module(void) {
  char banner[256];
  FILE* file = fopen("/proc/driver/nvidia/version", "r");
  if (!file) return;
  if (fgets(banner, (int)sizeof banner, file)) printf("module=%s\n", banner);
  fclose(file);
  /* A container that was given no GPU still sees the host's banner. */
  file = fopen("/dev/nvidiactl", "r");
  if (!file) return;
  puts("reachable");
  fclose(file);
}

static void print_library(void* driver) {
#ifdef _WIN32
  if (!driver) puts("no-driver");
#else
  Dl_info where;
  if (!driver) {
    printf("no-driver %s\n", dlerror());
  } else if (dladdr(FIND(driver, "cuInit"), &where)) {
    printf("library=%s\n", where.dli_fname);
  }
#endif
}

/* An attribute that is newer than the driver reads as 0. */
static int attribute(int device, int which) {
  int value = 0;
  return get_attribute(&value, which, device) == 0 ? value : 0;
}

static int has_peer(int device, int count) {
  int index;
  for (index = 0; can_access_peer && index < count; ++index) {
    int peer = 0;
    int can = 0;
    if (get_device(&peer, index) != 0 || peer == device) continue;
    if (can_access_peer(&can, device, peer) == 0 && can) return 1;
  }
  return 0;
}

static int print_gpu(int index, int count) {
  char name[256] = "";
  int device = 0;
  int major = 0;
  int minor = 0;
  int status = get_device(&device, index);
  if (status == 0) status = get_attribute(&major, compute_capability_major, device);
  if (status == 0) status = get_attribute(&minor, compute_capability_minor, device);
  if (status == 0) status = get_name(name, (int)sizeof name - 1, device);
  if (status != 0) return status;
  printf("gpu=%d mode=%d has=%s%s%s%s %s\n", 10 * major + minor, attribute(device, compute_mode),
         attribute(device, managed_memory) ? "managed-memory," : "",
         attribute(device, concurrent_managed_access) ? "concurrent-managed-access," : "",
         attribute(device, memory_pools) ? "memory-pools," : "",
         has_peer(device, count) ? "peer-access," : "", name);
  return 0;
}

int main(void) {
  int (*get_version)(int*);
  int (*init)(unsigned);
  int (*get_count)(int*);
  int version = 0;
  int count = 0;
  int status;
  int index;
  void* driver;

  print_module();
  driver = OPEN_DRIVER();
  print_library(driver);
  if (!driver) return 0;
  if (!load(driver, "cuDriverGetVersion", &get_version) || !load(driver, "cuInit", &init) ||
      !load(driver, "cuDeviceGetCount", &get_count) || !load(driver, "cuDeviceGet", &get_device) ||
      !load(driver, "cuDeviceGetAttribute", &get_attribute) ||
      !load(driver, "cuDeviceGetName", &get_name)) {
    puts("no-driver the library lacks the driver's functions");
    return 0;
  }
  load(driver, "cuDeviceCanAccessPeer", &can_access_peer);
  if (get_version(&version) == 0) printf("driver=%d\n", version);

  status = init(0);
  if (status == 0) status = get_count(&count);
  for (index = 0; status == 0 && index < count; ++index) status = print_gpu(index, count);
  if (status != 0) printf("error=%d\n", status);
  return 0;
}
