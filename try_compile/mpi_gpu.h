/* The MPI probe's transfers between device buffers. The driver is opened at run time, so no CUDA
 * Toolkit is needed. */
#ifndef GPUGUARD_MPI_GPU_H
#define GPUGUARD_MPI_GPU_H

#include <dlfcn.h>
#include <mpi.h>

#include "mpi_answers.h"
#include "mpi_defects.h"

typedef unsigned long long DevicePointer;
enum { device_count = 1 << 18, device_bytes = device_count * sizeof(int) };

static struct {
  int (*init)(unsigned);
  int (*get_device)(int*, int);
  int (*retain_context)(void**, int);
  int (*set_context)(void*);
  int (*synchronize)(void);
  int (*allocate)(DevicePointer*, size_t);
  int (*allocate_from_pool)(DevicePointer*, size_t, void*);
  int (*upload)(DevicePointer, const void*, size_t);
  int (*download)(void*, DevicePointer, size_t);
} driver;

static int find(void* library, const char* name, void* function) {
  void* address = dlsym(library, name);
  memcpy(function, &address, sizeof address);
  return address != NULL;
}

/* Makes a context, which some libraries want before MPI_Init. Returns why it could not, or NULL. */
static const char* open_device(void) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  void* context = NULL;
  int device = 0;
  if (!library || !find(library, "cuInit", &driver.init) ||
      !find(library, "cuDeviceGet", &driver.get_device) ||
      !find(library, "cuDevicePrimaryCtxRetain", &driver.retain_context) ||
      !find(library, "cuCtxSetCurrent", &driver.set_context) ||
      !find(library, "cuCtxSynchronize", &driver.synchronize) ||
      !find(library, "cuMemAlloc_v2", &driver.allocate) ||
      !find(library, "cuMemcpyHtoD_v2", &driver.upload) ||
      !find(library, "cuMemcpyDtoH_v2", &driver.download)) {
    return "no-driver";
  }
  find(library, "cuMemAllocAsync", &driver.allocate_from_pool);
  if (driver.init(0) || driver.get_device(&device, 0)) return "no-device";
  if (driver.retain_context(&context, device) || driver.set_context(context)) return "busy";
  return NULL;
}

/* Sends <count> values from rank 0's buffer to rank 1's, and returns the answer. */
static const char* transfer(DevicePointer buffer, int count, int rank) {
  void* address = (void*)(size_t)buffer;
  int result;
  fill(count, rank == 0 ? count : 0);
  if (driver.upload(buffer, values, count * sizeof(int)) || driver.synchronize()) return "busy";
  if (rank == 0) {
    result = MPI_Send(address, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    result = MPI_Recv(address, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (result != MPI_SUCCESS) return "refused";
  if (driver.download(values, buffer, count * sizeof(int))) return "busy";
  return differs(count, count) ? "garbled" : "ok";
}

/* Small and large messages take different paths. <obstacle> is why this rank has no buffer. */
static void probe_buffer(const char* key, DevicePointer buffer, const char* obstacle, int rank) {
  const int counts[] = {16, device_count};
  int mine = obstacle == NULL;
  int both = 0;
  int i;
  if (obstacle) answer(key, obstacle);
  MPI_Allreduce(&mine, &both, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (!both) return;
  begin_step(key);
  answer(key, "started");
  for (i = 0; i < 2; ++i) {
    const char* outcome = transfer(buffer, counts[i], rank);
    if (strcmp(outcome, "ok") != 0) {
      answer(key, outcome);
      /* The other rank may be waiting for this one. */
      _exit(1);
    }
  }
  answer(key, "ok");
  MPI_Barrier(MPI_COMM_WORLD);
}

static void probe_device_buffers(int from_pool, const char* obstacle, int rank) {
  DevicePointer buffer = 0;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (!obstacle && from_pool && !driver.allocate_from_pool) obstacle = "no-pools";
  if (!obstacle && from_pool && driver.allocate_from_pool(&buffer, device_bytes, NULL)) {
    obstacle = "no-pools";
  }
  if (!obstacle && !from_pool && driver.allocate(&buffer, device_bytes)) obstacle = "busy";
  probe_buffer("transfer", buffer, obstacle, rank);
}

#endif
