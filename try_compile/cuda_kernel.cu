// Does a kernel built with the project's flags run, and compute the right answer?
//
// Prints "gpu=<architecture> <outcome>" for the visible GPUs, where the outcome is "ran",
// "wrong-result", "unavailable <code> <text>" if the GPU could not be used at all, or
// "failed <code> <text>". A context is costly, so one answer serves all GPUs of an architecture.
#include <cuda_runtime.h>
#include <stdio.h>

__global__ void triple(int* value) { *value *= 3; }

// Returns whether the current GPU gave an answer about the kernel.
static bool try_kernel(int architecture) {
  int value = 14;
  int* on_device = NULL;
  cudaError_t status = cudaMalloc(&on_device, sizeof value);
  if (status == cudaSuccess) {
    status = cudaMemcpy(on_device, &value, sizeof value, cudaMemcpyHostToDevice);
  }
  if (status != cudaSuccess) {
    printf("gpu=%d unavailable %d %s\n", architecture, status, cudaGetErrorString(status));
    return false;
  }

  // A missing image shows in the launch's status alone: later calls succeed.
  void* arguments[] = {&on_device};
  status = cudaLaunchKernel(reinterpret_cast<void*>(triple), dim3(1), dim3(1), arguments, 0, 0);
  if (status == cudaSuccess) {
    status = cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost);
  }
  if (status != cudaSuccess) {
    printf("gpu=%d failed %d %s\n", architecture, status, cudaGetErrorString(status));
  } else {
    printf("gpu=%d %s\n", architecture, value == 42 ? "ran" : "wrong-result");
  }
  return true;
}

int main() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) {
    printf("gpu=any unavailable %d %s\n", status, cudaGetErrorString(status));
    return 0;
  }

  const int architectures = 1000;
  bool answered[architectures] = {};
  for (int device = 0; device < count; ++device) {
    int major = 0;
    int minor = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
    const int architecture = 10 * major + minor;
    if (architecture >= architectures || answered[architecture]) continue;

    const cudaError_t selected = cudaSetDevice(device);
    if (selected != cudaSuccess) {
      printf("gpu=%d unavailable %d %s\n", architecture, selected, cudaGetErrorString(selected));
      continue;
    }
    answered[architecture] = try_kernel(architecture);
    cudaDeviceReset();
  }
  return 0;
}
