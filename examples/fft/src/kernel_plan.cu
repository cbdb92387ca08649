#include "kernel_plan.hpp"

#include "stockham.hpp"

namespace fft {
namespace {

// A block as one of its threads sees it.
template <typename Shape>
struct device_block {
  typename Shape::registers mine;

  template <typename Step>
  FFT_DEVICE void step(const Step& work) {
    work(threadIdx.x, mine);
    __syncthreads();
  }
};

// The launch bounds keep registers for at least 512 threads on a multiprocessor, so that one block
// computes while another waits for memory.
template <typename Real, typename Shape>
__global__ void __launch_bounds__(Shape::threads, 512 / Shape::threads)
    transform(point<Real>* data, std::size_t batch, const point<Real>* __restrict__ roots,
              Real im_sign) {
  __shared__ Real shared[Shape::shared_size];
  device_block<Shape> block;
  Shape::run(block, blockIdx.x, shared, data, batch, roots, im_sign);
}

template <typename Real>
struct launch {
  point<Real>* data;
  std::size_t batch;
  const point<Real>* roots;
  Real im_sign;

  template <unsigned Length>
  void operator()(std::integral_constant<unsigned, Length>) const {
    using shape = stockham<Real, Length>;
    const auto blocks = static_cast<unsigned>(shape::blocks_for(batch));
    transform<Real, shape><<<blocks, shape::threads>>>(data, batch, roots, im_sign);
  }
};

// Returns `length`, so that a bad shape is refused before anything is allocated.
std::size_t checked_length(std::size_t length, std::size_t batch) {
  with_kernel_length(length, [](auto) {});
  constexpr std::size_t max_blocks = std::numeric_limits<int>::max();
  if (batch == 0 || batch > max_blocks) {
    throw std::invalid_argument("fft: the kernel takes a batch of 1 to " +
                                std::to_string(max_blocks) + ", not " + std::to_string(batch));
  }
  return length;
}

}  // namespace

template <typename Real>
kernel_plan<Real>::kernel_plan(std::size_t length, std::size_t batch)
    : length_(checked_length(length, batch)), batch_(batch), roots_(roots_of_unity<Real>(length)) {}

template <typename Real>
void kernel_plan<Real>::execute(std::complex<Real>* device_data, direction way) const {
  with_kernel_length(length_, launch<Real>{reinterpret_cast<point<Real>*>(device_data), batch_,
                                           reinterpret_cast<const point<Real>*>(roots_.data()),
                                           way == direction::forward ? Real(1) : Real(-1)});
  // A build with no code for this GPU fails here, and in no later call.
  check_cuda(cudaGetLastError(), "launching the kernel");
}

template class kernel_plan<float>;
template class kernel_plan<double>;

}  // namespace fft
