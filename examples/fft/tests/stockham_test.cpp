// Runs the CUDA kernel's own code on the CPU, with a loop in place of a block's threads.
#include "stockham.hpp"
#include "reference.hpp"

#include <limits>

namespace fft::test {
namespace {

// Threads take each step one after another. A step that lacked a barrier would read values too
// early or too late in one of the two orders.
template <typename Shape>
class host_block {
 public:
  explicit host_block(bool backwards) : backwards_(backwards) {}

  template <typename Step>
  void step(const Step& work) {
    for (unsigned turn = 0; turn < Shape::threads; ++turn) {
      const unsigned thread = backwards_ ? Shape::threads - 1 - turn : turn;
      work(thread, registers_.at(thread));
    }
  }

 private:
  std::array<typename Shape::registers, Shape::threads> registers_{};
  bool backwards_;
};

template <typename Real>
std::vector<point<Real>> to_points(const signals<Real>& values) {
  std::vector<point<Real>> points;
  for (const std::complex<Real>& value : values) {
    points.push_back({value.real(), value.imag()});
  }
  return points;
}

template <typename Real, unsigned Length>
void run_grid(std::vector<point<Real>>& data, std::size_t batch, direction way, bool backwards) {
  using shape = stockham<Real, Length>;
  static_assert(shape::shared_size * sizeof(Real) <= std::size_t{48} * 1024);
  const auto roots = to_points(roots_of_unity<Real>(Length));
  for (std::size_t index = 0; index < shape::blocks_for(batch); ++index) {
    // NaN spoils the result if a value is read that was never written.
    std::vector<Real> shared(2 * shape::shared_size, std::numeric_limits<Real>::quiet_NaN());
    host_block<shape> block(backwards);
    shape::run(block, index, shared.data(), data.data(), batch, roots.data(),
               way == direction::forward ? Real(1) : Real(-1));
    for (std::size_t i = shape::shared_size; i < shared.size(); ++i) {
      ASSERT_TRUE(std::isnan(shared[i])) << "a write past the end of shared memory";
    }
  }
}

template <typename Real>
void emulate(signals<Real>& data, std::size_t length, direction way, bool backwards) {
  const point<Real> fence{3, 5};
  auto points = to_points(data);
  points.resize(data.size() + max_kernel_length, fence);
  with_kernel_length(length, [&](auto constant) {
    run_grid<Real, decltype(constant)::value>(points, data.size() / length, way, backwards);
  });
  for (std::size_t i = 0; i < data.size(); ++i) {
    data[i] = {points[i].re, points[i].im};
  }
  for (std::size_t i = data.size(); i < points.size(); ++i) {
    ASSERT_TRUE(points[i].re == fence.re && points[i].im == fence.im) << "a write past the batch";
  }
}

template <typename Real>
void check_every_length() {
  for (const bool backwards : {false, true}) {
    const auto transform = [&](signals<Real>& data, std::size_t length, direction way) {
      emulate(data, length, way, backwards);
    };
    for (std::size_t length = 1; length <= max_kernel_length; length *= 2) {
      expect_matches_fftw<Real>(transform, length, ragged_batch(length));
    }
  }
}

TEST(emulated_kernel, float_matches_fftw) { check_every_length<float>(); }

TEST(emulated_kernel, double_matches_fftw) { check_every_length<double>(); }

TEST(emulated_kernel, refuses_other_lengths) {
  for (const std::size_t length : {0U, 3U, 96U, 2 * max_kernel_length}) {
    EXPECT_THROW(with_kernel_length(length, [](auto) {}), std::invalid_argument) << length;
  }
}

}  // namespace
}  // namespace fft::test
