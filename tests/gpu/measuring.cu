// Holds a known amount of device memory. The CUDA runtime is linked statically, as is usual.
//
// Usage: measuring <malloc|async|pool|truth> <MiB> <seconds>
// `truth` is `malloc`, and prints what nvidia-smi shows for this process.
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void touch(char* bytes) { bytes[threadIdx.x] = 1; }

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string mode = argv[1];
  size_t bytes = std::strtoull(argv[2], nullptr, 10) << 20;
  if (mode == "pool") {
    size_t total = 0;
    check(cudaMemGetInfo(&bytes, &total));
    bytes /= 2;
  }
  char* memory = nullptr;
  check(mode == "async" ? cudaMallocAsync(&memory, bytes, nullptr) : cudaMalloc(&memory, bytes));
  touch<<<1, 32>>>(memory);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  if (mode == "truth") {
    return std::system("nvidia-smi --query-compute-apps=used_memory --format=csv,noheader,nounits");
  }
  usleep(static_cast<useconds_t>(std::atof(argv[3]) * 1e6));
  check(mode == "async" ? cudaFreeAsync(memory, nullptr) : cudaFree(memory));
  check(cudaDeviceSynchronize());
}
