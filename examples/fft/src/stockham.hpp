// The work of one thread block of the FFT kernel: a Stockham transform held in registers.
//
// A signal is read from global memory once and written once. Between passes, threads swap values
// through shared memory. The steps are handed to a Block, whose `step(f)` calls f(thread index,
// that thread's registers) for every thread and then waits for all. On a GPU that is a call and a
// barrier; in the tests it is also a loop, so that this code is checked where there is no GPU.
#pragma once

#include "butterfly.hpp"

#include <cstddef>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace fft {

inline constexpr unsigned max_kernel_length = 4096;

// Calls `action` with `length` as a std::integral_constant, if the kernel supports it.
template <unsigned Candidate = 1, typename Action>
void with_kernel_length(std::size_t length, const Action& action) {
  if (length == Candidate) {
    action(std::integral_constant<unsigned, Candidate>{});
  } else if constexpr (Candidate < max_kernel_length) {
    with_kernel_length<2 * Candidate>(length, action);
  } else {
    throw std::invalid_argument("fft: the kernel takes a power of two up to " +
                                std::to_string(max_kernel_length) + " as its length, not " +
                                std::to_string(length));
  }
}

template <typename Real, unsigned Length>
struct stockham {
  // Thread t of a signal's `team` holds its values t, t + team, t + 2 team, ... A team of eight
  // or more reads long runs of global memory, so short signals get fewer values to a thread.
  static constexpr unsigned per_thread = Length >= 128 ? 16 : Length >= 8 ? 8 : Length;
  static constexpr unsigned team = Length / per_thread;
  static constexpr unsigned threads = team > 128 ? team : 128;
  static constexpr unsigned signals_per_block = threads / team;
  static constexpr unsigned shared_size = threads * (per_thread + 1);

  using registers = point<Real>[per_thread];

  static constexpr std::size_t blocks_for(std::size_t batch) {
    return (batch + signals_per_block - 1) / signals_per_block;
  }

  // Transforms block `index` of the batch in place. `roots` is roots_of_unity(Length). The inverse
  // is the forward transform between two conjugations: `im_sign` is -1 for it, and otherwise 1.
  template <typename Block>
  static FFT_DEVICE void run(Block& block, std::size_t index, Real* shared, point<Real>* data,
                             std::size_t batch, const point<Real>* roots, Real im_sign) {
    block.step([&](unsigned thread, registers& mine) {
      // Teams past the batch reload its last signal. With no branch, the loads all overlap.
      const std::size_t wanted = index * signals_per_block + thread / team;
      const point<Real>* first =
          data + (wanted < batch ? wanted : batch - 1) * Length + thread % team;
      FFT_UNROLL
      for (unsigned k = 0; k < per_thread; ++k) {
        mine[k] = first[k * team];
        mine[k].im *= im_sign;
      }
    });
    passes<1>(block, shared, roots);
    block.step([&](unsigned thread, registers& mine) {
      const std::size_t signal = index * signals_per_block + thread / team;
      if (signal < batch) {
        FFT_UNROLL
        for (unsigned k = 0; k < per_thread; ++k) {
          data[signal * Length + thread % team + k * team] = {mine[k].re, mine[k].im * im_sign};
        }
      }
    });
  }

 private:
  // Joins transforms of length Done into longer ones until the signal is whole. Only the last pass
  // can have a radix below per_thread, and it leaves each value with the thread that stores it.
  template <unsigned Done, typename Block>
  static FFT_DEVICE void passes(Block& block, Real* shared, const point<Real>* roots) {
    constexpr unsigned radix = Length / Done < per_thread ? Length / Done : per_thread;
    block.step(
        [&](unsigned thread, registers& mine) { join<Done, radix>(thread % team, mine, roots); });
    if constexpr (Done * radix < Length) {
      // One part at a time, so that 4096 doubles fit in the 48 KiB that every GPU allows a block.
      exchange<Done, &point<Real>::re>(block, shared);
      exchange<Done, &point<Real>::im>(block, shared);
      passes<Done * radix>(block, shared, roots);
    }
  }

  // One thread's butterflies. Each reads a single root and multiplies its way to the others.
  template <unsigned Done, unsigned Radix>
  static FFT_DEVICE void join(unsigned member, registers& mine, const point<Real>* roots) {
    constexpr unsigned count = per_thread / Radix;
    FFT_UNROLL
    for (unsigned b = 0; b < count; ++b) {
      point<Real> values[Radix];
      FFT_UNROLL
      for (unsigned k = 0; k < Radix; ++k) {
        values[k] = mine[b + k * count];
      }
      if constexpr (Done > 1) {
        const point<Real> root = roots[(member + b * team) % Done * (Length / Done / Radix)];
        point<Real> twiddle = root;
        FFT_UNROLL
        for (unsigned k = 1; k < Radix; ++k) {
          values[k] = values[k] * twiddle;
          twiddle = twiddle * root;
        }
      }
      butterfly(values);
      FFT_UNROLL
      for (unsigned k = 0; k < Radix; ++k) {
        mine[b + k * count] = values[k];
      }
    }
  }

  // Puts a pass's results in Stockham order, and deals them out for the next pass.
  template <unsigned Done, Real point<Real>::*Part, typename Block>
  static FFT_DEVICE void exchange(Block& block, Real* shared) {
    block.step([&](unsigned thread, registers& mine) {
      Real* first = shared + padded(thread / Done * Done * per_thread + thread % Done);
      FFT_UNROLL
      for (unsigned k = 0; k < per_thread; ++k) {
        first[padded(k * Done)] = mine[k].*Part;
      }
    });
    block.step([&](unsigned thread, registers& mine) {
      const Real* first = shared + padded(thread / team * Length + thread % team);
      FFT_UNROLL
      for (unsigned k = 0; k < per_thread; ++k) {
        mine[k].*Part = first[padded(k * team)];
      }
    });
  }

  // A gap after every per_thread values spreads a warp over the banks. For the sums above,
  // padded(a + b) is padded(a) + padded(b), which makes each offset a constant.
  static FFT_DEVICE unsigned padded(unsigned index) { return index + index / per_thread; }
};

}  // namespace fft
