// Vectors as wide as the instruction set's, and the small functions that kernels share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "binding.hpp"

#if defined(__AVX2__)
#include <immintrin.h>
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

#define INLINE inline __attribute__((always_inline))
#define FOR_UNROLLED(...) _Pragma("GCC unroll 16") for (__VA_ARGS__)
#define FOR_SIMD(...) _Pragma("omp simd") for (__VA_ARGS__)

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Doubles = double __attribute__((vector_size(4 * kLanes)));
constexpr int kDoubles = kLanes / 2;
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

template <class Value = Floats>
INLINE Value load(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Value>
INLINE void store(void* to, Value value) {
  std::memcpy(to, &value, sizeof value);
}

// A NaN in `a` gives `b`, so a clamped value is always safe to index with.
template <class T>
INLINE T larger(T a, T b) {
  return a > b ? a : b;
}
template <class T>
INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}
template <class T>
INLINE T clamped(T value, T low, T high) {
  return smaller(larger(value, low), high);
}
template <class T>
INLINE T squared(T value) {
  return value * value;
}

template <class Combine>
INLINE float folded(Floats values, Combine combine) {
  using Four = float __attribute__((vector_size(16)));
  const float* lanes = reinterpret_cast<const float*>(&values);
  Four four = load<Four>(lanes);
  if (kLanes == 8) four = combine(four, load<Four>(lanes + kLanes - 4));
  four = combine(four, Four{four[2], four[3], four[0], four[1]});
  return combine(four[0], four[1]);
}

INLINE float lane_sum(Floats values) {
  return folded(values, [](auto a, auto b) { return a + b; });
}
INLINE float lane_max(Floats values) {
  return folded(values, [](auto a, auto b) { return larger(a, b); });
}

constexpr Index rounded_up(Index value, Index unit) { return (value + unit - 1) / unit * unit; }

// The lower one of an even count, as PyTorch's. It reorders the values, and needs one at least.
inline float median(std::vector<float>& values) {
  const auto middle = values.begin() + (values.size() - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// Not initialised.
template <class T>
struct Scratch {
  explicit Scratch(Index count) : owner(new T[count]) {}
  operator T*() const { return owner.get(); }
  std::unique_ptr<T[]> owner;
};

// From -87 to 88, to about 2e-7, relative. For a float or for Floats.
template <class T>
INLINE T exp_in_range(T x) {
  using Bits = std::conditional_t<std::is_same_v<T, float>, int32_t, Ints>;
  const T shifted = x * 1.44269504f + 12582912.0f;  // the sum's last bits hold the power of 2
  const T power = shifted - 12582912.0f;
  const T r = x - power * 0.693359375f + power * 2.12194440e-4f;
  const T tail =
      0.49999994f + r * (0.16666521f + r * (0.04166839f + r * (0.00836871f + r * 0.00138146f)));
  const Bits bits = (load<Bits>(&shifted) - (0x4b400000 - 127)) << 23;
  return (1 + r + r * r * tail) * load<T>(&bits);
}

// The C library's would keep a loop scalar.
INLINE float fast_exp(float x) { return exp_in_range(clamped(x, -87.0f, 88.0f)); }

// Of a positive, normal number, to about 2e-7.
INLINE float fast_log(float x) {
  const int32_t power = (load<int32_t>(&x) - 0x3f3504f3) >> 23;  // leaves √½ to √2
  const uint32_t bits = load<uint32_t>(&x) - (uint32_t(power) << 23);
  const float s = (load<float>(&bits) - 1) / (load<float>(&bits) + 1), q = s * s;
  return float(power) * 0.69314718f +
         s * (2 + q * (0.66666667f + q * (0.3997754f + q * 0.2987173f)));
}
