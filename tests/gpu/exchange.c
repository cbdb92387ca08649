// Two ranks exchange device buffers that are freed and allocated again, so that the same addresses
// stand for new memory in each round. An MPI whose caches miss a free then moves the wrong bytes.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int holds, const char* what) {
  if (holds) return;
  printf("%s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
  require(cudaFree(NULL) == cudaSuccess, "CUDA did not start");
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int peer = 1 - rank;
  const int most = 24 << 20;
  unsigned char* host = malloc(most);
  void* previous = NULL;
  int reused = 0;
  for (int round = 0; round < 40; ++round) {
    const int size = round % 4 == 3 ? 1 << 12 : round % 2 ? most : most / 3;
    void* out = NULL;
    void* in = NULL;
    require(!cudaMalloc(&out, size) && !cudaMalloc(&in, size), "no memory");
    reused += out == previous;
    previous = out;
    require(!cudaMemset(out, 2 * round + rank, size) && !cudaDeviceSynchronize(), "no memset");
    MPI_Sendrecv(out, size, MPI_BYTE, peer, 0, in, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    require(!cudaMemcpy(host, in, size, cudaMemcpyDeviceToHost), "no copy");
    require(host[0] == 2 * round + peer && !memcmp(host, host + 1, size - 1), "wrong bytes");
    require(!cudaFree(out) && !cudaFree(in), "no free");
  }
  require(reused > 0, "no address was used again");
  printf("rank %d: 40 exchanges, %d at the address of the one before, %s the counter\n", rank,
         reused, dlopen("libgpuguard_driver.so", RTLD_LAZY | RTLD_NOLOAD) ? "with" : "without");
  free(host);
  return MPI_Finalize();
}
