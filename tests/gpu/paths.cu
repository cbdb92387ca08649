// Takes device memory by each of the CUDA runtime's paths, and compares the counter with NVML at
// each step. The runtime is linked statically, as is usual.
//
// Usage: paths <name>
#include <cuda_runtime.h>

#include <map>
#include <vector>

#include "../counter/comparison.hpp"

__global__ void touch(char* bytes, size_t size) {
  for (size_t i = threadIdx.x * 4096; i < size; i += blockDim.x * 4096) bytes[i] = 1;
}

__global__ void use_heap() { free(malloc(64)); }

namespace {

void plain(Comparison& comparison) {
  const std::pair<size_t, int> batches[] = {{2000 * MiB, 1},  {3 * MiB, 200},    {MiB + 512, 300},
                                            {700 << 10, 600}, {100 << 10, 5000}, {100, 20000}};
  for (const auto& [size, count] : batches) {
    std::vector<void*> all(count);
    for (void*& memory : all) OK(cudaMalloc(&memory, size));
    comparison.look((std::to_string(count) + " of " + std::to_string(size) + " bytes").c_str());
    for (void* memory : all) OK(cudaFree(memory));
  }
  void* memory = nullptr;
  size_t pitch = 0;
  OK(cudaMallocPitch(&memory, &pitch, 1100, 500000));
  comparison.look("pitch");
  OK(cudaFree(memory));
  comparison.look("freed");
}

void arrays(Comparison& comparison) {
  struct Case {
    const char* label;
    cudaChannelFormatDesc format;
    cudaExtent extent;
    unsigned flags, levels, count;
  };
  const auto one_byte = cudaCreateChannelDesc<char>();
  const auto floats = cudaCreateChannelDesc<float4>();
  const auto compressed = cudaCreateChannelDesc<cudaChannelFormatKindUnsignedBlockCompressed1>();
  const Case cases[] = {
      {"flat", floats, {10001, 5001, 0}, 0, 0, 1},
      {"narrow", one_byte, {65, 60000, 0}, 0, 0, 100},
      {"low", floats, {60000, 130, 0}, 0, 0, 4},
      {"lower", floats, {60000, 70, 0}, 0, 0, 8},
      {"lines", floats, {100000, 0, 0}, 0, 0, 100},
      {"volume", floats, {333, 333, 333}, 0, 0, 1},
      {"thin volume", floats, {2000, 1001, 17}, 0, 0, 1},
      {"layers", floats, {500, 300, 200}, cudaArrayLayered, 0, 1},
      {"cube", floats, {2500, 2500, 6}, cudaArrayCubemap, 0, 1},
      {"compressed", compressed, {32768, 32768, 0}, 0, 0, 1},
      {"mipmap", floats, {8000, 6000, 0}, 0, 10, 1},
      {"mipmap volume", floats, {400, 400, 300}, 0, 6, 1},
  };
  for (const Case& test : cases) {
    std::vector<cudaArray_t> plain(test.levels == 0 ? test.count : 0);
    cudaMipmappedArray_t mipmap = nullptr;
    for (auto& array : plain) OK(cudaMalloc3DArray(&array, &test.format, test.extent, test.flags));
    if (test.levels > 0)
      OK(cudaMallocMipmappedArray(&mipmap, &test.format, test.extent, test.levels));
    comparison.look(test.label);
    for (auto array : plain) OK(cudaFreeArray(array));
    if (mipmap) OK(cudaFreeMipmappedArray(mipmap));
  }
  comparison.look("freed");
}

void streams(Comparison& comparison) {
  cudaStream_t two[2];
  std::vector<void*> all(200);
  for (cudaStream_t& stream : two) OK(cudaStreamCreate(&stream));
  for (size_t i = 0; i < all.size(); ++i)
    OK(cudaMallocAsync(&all[i], (i % 7 + 1) * 1500000, two[i % 2]));
  comparison.look("two streams");
  for (size_t i = 0; i < all.size(); i += 2) OK(cudaFreeAsync(all[i], two[0]));
  OK(cudaMallocAsync(&all[0], 700 * MiB, cudaStreamPerThread));
  comparison.look("around holes");
  OK(cudaFree(all[0]));
  comparison.look("plainly freed");
  for (size_t i = 1; i < all.size(); i += 2) OK(cudaFreeAsync(all[i], two[1]));
  OK(cudaDeviceSynchronize());
  comparison.look("freed");
}

// What the counter asks of the driver meanwhile must not spoil the capture.
void capture(Comparison& comparison) {
  cudaStream_t captured = nullptr;
  cudaStream_t other = nullptr;
  char* memory = nullptr;
  void* kept = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  OK(cudaMallocAsync(&kept, 100 * MiB, other));
  for (int round = 0; round < 2; ++round) {
    OK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&memory, (round + 1) * 600 * MiB, captured));
    touch<<<1, 32, 0, captured>>>(memory, MiB);
    if (executable) OK(cudaGraphLaunch(executable, other));
    OK(cudaFreeAsync(memory, captured));
    OK(cudaStreamEndCapture(captured, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    comparison.look("captured");
    OK(cudaGraphLaunch(executable, other));
    OK(cudaStreamSynchronize(other));
    comparison.look("launched");
  }
  OK(cudaFree(kept));
  OK(cudaDeviceGraphMemTrim(0));
  comparison.look("trimmed");
}

// After these calls the counter reads its pools, which the driver forbids during a capture. The
// capture must end as it does when the driver itself is called.
void beside_capture(Comparison& /*comparison*/) {
  cudaStream_t captured = nullptr;
  cudaStream_t other = nullptr;
  cudaEvent_t event = nullptr;
  cudaMemPool_t pool = nullptr;
  void* kept = nullptr;
  OK(cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  OK(cudaEventCreate(&event));
  OK(cudaDeviceGetMemPool(&pool, 0));
  OK(cudaMallocAsync(&kept, 100 * MiB, other));
  const std::pair<const char*, void*> calls[] = {{"cuMemFree_v2", nullptr},
                                                 {"cuEventSynchronize", event},
                                                 {"cuStreamSynchronize", other},
                                                 {"cuMemPoolTrimTo", pool},
                                                 {"cuDeviceGraphMemTrim", nullptr}};
  for (const auto& call : calls) {
    const auto outcome = [&](const char* library) {
      cudaGraph_t graph = nullptr;
      OK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
      void* function = dlsym(dlopen(library, RTLD_NOW), call.first);
      reinterpret_cast<int (*)(void*, size_t)>(function)(call.second, 0);
      return cudaStreamEndCapture(captured, &graph);
    };
    const int expected = outcome(gpuguard::driver_alias);
    std::printf("after %s a capture ends with %d\n", call.first, expected);
    if (outcome("libcuda.so.1") != expected) give_up("WRONG: not so with the counter");
  }
}

void heap(Comparison& comparison) {
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1000 * MiB));
  use_heap<<<1, 1>>>();
  OK(cudaDeviceSynchronize());
  comparison.look("used");
}

// Little is touched: a card can hang on managed memory.
void managed(Comparison& comparison) {
  char* memory = nullptr;
  OK(cudaMallocManaged(&memory, 8 * MiB));
  comparison.look("allocated");
  touch<<<1, 256>>>(memory, 8 * MiB);
  OK(cudaDeviceSynchronize());
  comparison.look("touched");
  OK(cudaFree(memory));
}

void reset(Comparison& comparison) {
  void* memory = nullptr;
  OK(cudaMalloc(&memory, 500 * MiB));
  OK(cudaMallocAsync(&memory, 320 * MiB, nullptr));
  OK(cudaDeviceReset());
  OK(cudaMalloc(&memory, 300 * MiB));
  comparison.look("started again");
  OK(cudaDeviceSynchronize());
  comparison.look("waited");
}

void sizes(Comparison& /*comparison*/) {
  size_t free = 0;
  size_t total = 0;
  cudaDeviceProp properties{};
  OK(cudaMemGetInfo(&free, &total));
  OK(cudaGetDeviceProperties(&properties, 0));
  std::printf("free %zu total %zu properties %zu\n", free / MiB, total / MiB,
              properties.totalGlobalMem / MiB);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(Comparison&)> paths = {
      {"plain", plain},     {"arrays", arrays}, {"streams", streams},
      {"capture", capture}, {"heap", heap},     {"managed", managed},
      {"reset", reset},     {"sizes", sizes},   {"beside-capture", beside_capture},
  };
  if (argc != 2) return 2;
  const std::string name = argv[1];
  // The first launch loads the code, which is part of the context's size until a reset.
  if (name != "reset") touch<<<1, 1>>>(nullptr, 0);
  OK(cudaDeviceSynchronize());
  Comparison comparison;
  paths.at(name)(comparison);
  return comparison.exit_status();
}
