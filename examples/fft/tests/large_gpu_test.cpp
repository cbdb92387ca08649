// Soak tests on batches that take FFT_LARGE_PERCENT of the card each. Together they do not fit.
#include "cufft_plan.hpp"
#include "kernel_plan.hpp"
#include "reference.hpp"
#include "tiling.hpp"

#include <algorithm>
#include <chrono>
#include <random>
#include <type_traits>

namespace fft::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;
// cuFFT may take a work area as large as its batch, so it is given one piece at a time.
constexpr std::size_t piece_bytes = 64 * mebibyte;
// The context, cuFFT's code and one work area.
constexpr std::size_t overhead_bytes = 768 * mebibyte;
// Two primes, so that a signal recurs only at a distance that no indexing mistake would give.
constexpr std::size_t tile_signals = 31;
constexpr std::size_t weight_count = 4093;
constexpr std::size_t samples_per_round = 32;
constexpr std::chrono::milliseconds soak_time{1500};

// The declared share is of usable memory and includes the overhead. A tenth is held back because
// less than the whole card is usable.
std::size_t pieces_in_share() {
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "asking the size of the GPU");
  const std::size_t share = total / 100 * FFT_LARGE_PERCENT / 10 * 9;
  return (std::max(share, overhead_bytes + piece_bytes) - overhead_bytes) / piece_bytes;
}

// The first signal, the last, and a random one from each of equal stretches of the batch.
std::vector<std::size_t> sample_signals(std::size_t batch, std::size_t round) {
  std::mt19937_64 engine(round);
  std::vector<std::size_t> chosen{0, batch - 1};
  const std::size_t stretch = batch / samples_per_round;
  for (std::size_t i = 0; i < samples_per_round; ++i) {
    chosen.push_back(i * stretch + engine() % stretch);
  }
  return chosen;
}

// The transform is linear, so FFTW's answer for the tile gives the answer for every signal.
template <template <typename> class Plan, typename Real>
void soak(std::size_t length, direction way) {
  const signals<Real> tile = random_signals<Real>(tile_signals * length);
  const signals<Real> weights = random_signals<Real>(weight_count);
  const signals<double> spectra = fftw_transform(tile, {length}, way);

  const std::size_t piece = piece_bytes / sizeof(std::complex<Real>) / length;
  const std::size_t batch = pieces_in_share() * piece;
  const std::size_t per_call = std::is_same_v<Plan<Real>, cufft_plan<Real>> ? piece : batch;
  const Plan<Real> plan(length, per_call);
  const device_buffer<Real> device_tile(tile);
  const device_buffer<Real> device_weights(weights);
  const device_buffer<Real> data(batch * length);

  const auto deadline = std::chrono::steady_clock::now() + soak_time;
  for (std::size_t round = 0; round == 0 || std::chrono::steady_clock::now() < deadline; ++round) {
    fill_with_tile(data, device_tile, device_weights, length, round);
    for (std::size_t first = 0; first < batch; first += per_call) {
      plan.execute(data.data() + first * length, way);
    }
    for (const std::size_t signal : sample_signals(batch, round)) {
      const std::complex<double> weight = weights[(signal + round) % weight_count];
      signals<double> expected(length);
      for (std::size_t i = 0; i < length; ++i) {
        expected[i] = spectra[signal % tile_signals * length + i] * weight;
      }
      ASSERT_TRUE(is_close(data.download(signal * length, length), expected, length))
          << "signal " << signal << " of " << batch << ", round " << round;
    }
  }
}

TEST(large, kernel_float_forward) { soak<kernel_plan, float>(4096, direction::forward); }

TEST(large, kernel_float_inverse) { soak<kernel_plan, float>(256, direction::inverse); }

TEST(large, kernel_double_forward) { soak<kernel_plan, double>(512, direction::forward); }

TEST(large, kernel_double_inverse) { soak<kernel_plan, double>(4096, direction::inverse); }

TEST(large, cufft_float_forward) { soak<cufft_plan, float>(4096, direction::forward); }

TEST(large, cufft_float_inverse) { soak<cufft_plan, float>(256, direction::inverse); }

TEST(large, cufft_double_forward) { soak<cufft_plan, double>(512, direction::forward); }

TEST(large, cufft_double_inverse) { soak<cufft_plan, double>(2048, direction::inverse); }

}  // namespace
}  // namespace fft::test
