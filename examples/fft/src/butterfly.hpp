// Complex arithmetic, and transforms short enough to stay in one thread's registers.
// A CUDA compiler builds this for the device, which cannot use std::array; others, for the host.
#pragma once

#ifdef __CUDACC__
#define FFT_DEVICE __device__ __forceinline__
#define FFT_UNROLL _Pragma("unroll")
#else
#define FFT_DEVICE inline
#define FFT_UNROLL
#endif

namespace fft {

// Laid out as std::complex, and aligned so that a thread moves it in one instruction.
template <typename Real>
struct alignas(2 * sizeof(Real)) point {
  Real re;
  Real im;
};

template <typename Real>
FFT_DEVICE point<Real> operator+(point<Real> a, point<Real> b) {
  return {a.re + b.re, a.im + b.im};
}

template <typename Real>
FFT_DEVICE point<Real> operator-(point<Real> a, point<Real> b) {
  return {a.re - b.re, a.im - b.im};
}

template <typename Real>
FFT_DEVICE point<Real> operator*(point<Real> a, point<Real> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// value * exp(-2 pi i k / 16), for k below 8. After unrolling k is a constant.
template <typename Real>
FFT_DEVICE point<Real> turn_sixteenths(point<Real> value, unsigned k) {
  constexpr Real cosine[] = {Real(1), Real(0.92387953251128675613), Real(0.70710678118654752440),
                             Real(0.38268343236508977173)};
  if (k >= 4) {
    value = {value.im, -value.re};
    k -= 4;
  }
  return k == 0 ? value : value * point<Real>{cosine[k], -cosine[4 - k]};
}

// The forward transform of 1, 2, 4, 8 or 16 values, in place and in natural order.
template <typename Real, unsigned Radix>
FFT_DEVICE void butterfly(point<Real> (&values)[Radix]) {
  static_assert(16 % Radix == 0);
  if constexpr (Radix > 1) {
    constexpr unsigned half = Radix / 2;
    point<Real> even[half];
    point<Real> odd[half];
    FFT_UNROLL
    for (unsigned k = 0; k < half; ++k) {
      even[k] = values[2 * k];
      odd[k] = values[2 * k + 1];
    }
    butterfly(even);
    butterfly(odd);
    FFT_UNROLL
    for (unsigned k = 0; k < half; ++k) {
      const point<Real> turned = turn_sixteenths(odd[k], k * (16 / Radix));
      values[k] = even[k] + turned;
      values[k + half] = even[k] - turned;
    }
  }
}

}  // namespace fft
