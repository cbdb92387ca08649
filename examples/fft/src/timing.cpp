// Times the example's kernel beside cuFFT, on the same device buffer, and prints a table.
#include "cufft_plan.hpp"
#include "kernel_plan.hpp"

#include <algorithm>
#include <cstdio>
#include <random>
#include <type_traits>

namespace {

// Far more than any GPU's cache holds.
constexpr std::size_t buffer_bytes = std::size_t{1} << 30;
constexpr std::size_t repeats = 11;

using event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, decltype(&cudaEventDestroy)>;

event record_event() {
  cudaEvent_t handle = nullptr;
  fft::check_cuda(cudaEventCreate(&handle), "creating an event");
  event owned(handle, cudaEventDestroy);
  fft::check_cuda(cudaEventRecord(handle), "recording an event");
  return owned;
}

// Each run starts from fresh input: transforms are not normalised, and would reach infinity. The
// copy also keeps the device busy while the launch is queued, so no launch latency is timed.
template <typename Plan, typename Real>
double median_milliseconds(const Plan& plan, const fft::device_buffer<Real>& input,
                           const fft::device_buffer<Real>& work) {
  std::vector<float> times(repeats);
  for (float& time : times) {
    fft::check_cuda(
        cudaMemcpyAsync(work.data(), input.data(), buffer_bytes, cudaMemcpyDeviceToDevice),
        "copying the input");
    const event start = record_event();
    plan.execute(work.data(), fft::direction::forward);
    const event stop = record_event();
    fft::check_cuda(cudaEventSynchronize(stop.get()), "waiting for the transform");
    fft::check_cuda(cudaEventElapsedTime(&time, start.get(), stop.get()), "reading the timer");
  }
  std::sort(times.begin(), times.end());
  return times[repeats / 2];
}

template <typename Real>
fft::device_buffer<Real> random_input() {
  std::minstd_rand engine(std::random_device{}());
  std::uniform_real_distribution<float> part(-1, 1);
  fft::signals<Real> host(buffer_bytes / sizeof(std::complex<Real>));
  std::generate(host.begin(), host.end(),
                [&] { return std::complex<Real>(part(engine), part(engine)); });
  return fft::device_buffer<Real>(host);
}

template <typename Real>
void print_rows(const char* precision) {
  const fft::device_buffer<Real> input = random_input<Real>();
  const fft::device_buffer<Real> work(input.size());
  for (std::size_t length = 64; length <= 4096; length *= 2) {
    const std::size_t batch = input.size() / length;
    const double kernel = median_milliseconds(fft::kernel_plan<Real>(length, batch), input, work);
    const double cufft = median_milliseconds(fft::cufft_plan<Real>(length, batch), input, work);
    std::printf("| %-9s | %6zu | %9.3f | %8.3f | %5.2f |\n", precision, length, kernel, cufft,
                kernel / cufft);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) {
    std::fprintf(stderr, "usage: %s (it takes no arguments)\n", argv[0]);
    return 2;
  }
  try {
    cudaDeviceProp device{};
    fft::check_cuda(cudaGetDeviceProperties(&device, 0), "finding a GPU");
    std::printf("%s: forward, in place, %zu MiB of signals, median of %zu runs\n\n", device.name,
                buffer_bytes >> 20, repeats);
    std::puts("| Precision | Length | Kernel ms | cuFFT ms | Ratio |");
    std::puts("|-----------|-------:|----------:|---------:|------:|");
    print_rows<float>("float");
    print_rows<double>("double");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
