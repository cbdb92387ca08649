// Squares a number on the GPU, and fails unless the answer comes back.
#include <cstdio>

__device__ int result;

__global__ void square(int value) { result = value * value; }

int main() {
  int answer = 0;
  square<<<1, 1>>>(7);
  cudaMemcpyFromSymbol(&answer, result, sizeof answer);
  std::printf("7 squared is %d (%s)\n", answer, cudaGetErrorString(cudaGetLastError()));
  return answer == 49 ? 0 : 1;
}
