/* Which GPUs does CUDA see, and which CUDA version does the driver support?
 *
 * Prints "driver=<1000 * major + 10 * minor>", then "gpu=<architecture> <name>" for each visible
 * GPU or "error=<CUDA code>"; or only "no-driver". The driver applies CUDA_VISIBLE_DEVICES. No
 * context is made, so a busy GPU answers too. Valid as C, C++ and CUDA. */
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

enum { compute_capability_major = 75, compute_capability_minor = 76 };

/* Copies the address, since ISO C has no cast from an object pointer to a function pointer. */
static int load(void* library, const char* name, void* function) {
  void* address = FIND(library, name);
  memcpy(function, &address, sizeof address);
  return address != NULL;
}

int main(void) {
  int (*get_version)(int*);
  int (*init)(unsigned);
  int (*get_count)(int*);
  int (*get_device)(int*, int);
  int (*get_attribute)(int*, int, int);
  int (*get_name)(char*, int, int);
  int version = 0;
  int count = 0;
  int status;
  int index;

  void* driver = OPEN_DRIVER();
  if (!driver || !load(driver, "cuDriverGetVersion", &get_version) ||
      !load(driver, "cuInit", &init) || !load(driver, "cuDeviceGetCount", &get_count) ||
      !load(driver, "cuDeviceGet", &get_device) ||
      !load(driver, "cuDeviceGetAttribute", &get_attribute) ||
      !load(driver, "cuDeviceGetName", &get_name)) {
    puts("no-driver");
    return 0;
  }
  if (get_version(&version) == 0) printf("driver=%d\n", version);

  status = init(0);
  if (status == 0) status = get_count(&count);
  for (index = 0; status == 0 && index < count; ++index) {
    char name[256] = "";
    int device = 0;
    int major = 0;
    int minor = 0;
    status = get_device(&device, index);
    if (status == 0) status = get_attribute(&major, compute_capability_major, device);
    if (status == 0) status = get_attribute(&minor, compute_capability_minor, device);
    if (status == 0) status = get_name(name, (int)sizeof name - 1, device);
    if (status == 0) printf("gpu=%d %s\n", 10 * major + minor, name);
  }
  if (status != 0) printf("error=%d\n", status);
  return 0;
}
