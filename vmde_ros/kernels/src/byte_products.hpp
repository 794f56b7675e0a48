// The inner loop of int8.hpp, for each instruction set. All give the same sums.
#pragma once

#include "simd.hpp"

#if defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
#endif

namespace int8 {

constexpr int kOutputs = 16, kChain = 16;  // of a block of weights: its columns and rows
constexpr int kVectors = kOutputs / kLanes;
#if defined(__AVX512VNNI__)
constexpr int kRows = 10;
#else
constexpr int kRows = 5;
#endif

// Inputs are stored from kLowest up. `add_chain` adds kChain of each row to the sums.
#if defined(__AVX512VNNI__)
using Sixteen = int32_t __attribute__((vector_size(64)));
using Sums = Sixteen[kRows];
INLINE void put(Sixteen row, Ints* to) { _mm512_storeu_si512(to, __m512i(row)); }
constexpr bool kFast = true;
constexpr int kLowest = 0;

INLINE void add_chain(const uint8_t* const* rows, Index at, const int8_t* weights, Sums& sums) {
  FOR_UNROLLED (int step = 0; step < kChain / 4; ++step)
    FOR_UNROLLED (int row = 0; row < kRows; ++row) {
      const auto four = _mm512_set1_epi32(load<int32_t>(rows[row] + at + 4 * step));
      sums[row] = Sixteen(
          _mm512_dpbusd_epi32(__m512i(sums[row]), four, load<__m512i>(weights + 64 * step)));
    }
}
#elif defined(__AVX2__)
using Sums = Ints[kRows][kVectors];
constexpr bool kFast = true;
constexpr int kLowest = 0;

// AVX2 multiplies bytes into 16 bits, and widening costs as much as multiplying. The weights are
// scaled so that a whole chain cannot overflow, and it is widened once.
INLINE void add_chain(const uint8_t* const* rows, Index at, const int8_t* weights, Sums& sums) {
  __m256i chain[kRows][kVectors];
  FOR_UNROLLED (int step = 0; step < kChain / 4; ++step) {
    const auto left = load<__m256i>(weights + 64 * step),
               right = load<__m256i>(weights + 64 * step + 32);
    FOR_UNROLLED (int row = 0; row < kRows; ++row) {
      const auto four = _mm256_set1_epi32(load<int32_t>(rows[row] + at + 4 * step));
      const auto a = _mm256_maddubs_epi16(four, left), b = _mm256_maddubs_epi16(four, right);
      chain[row][0] = step ? _mm256_add_epi16(chain[row][0], a) : a;
      chain[row][1] = step ? _mm256_add_epi16(chain[row][1], b) : b;
      asm("" : "+x"(chain[row][0]), "+x"(chain[row][1]));  // reordered, the sums would spill
    }
  }
  FOR_UNROLLED (int row = 0; row < kRows; ++row)
    FOR_UNROLLED (int v = 0; v < kVectors; ++v)
      sums[row][v] += Ints(_mm256_madd_epi16(chain[row][v], _mm256_set1_epi16(1)));
  asm("" : "+m"(sums));  // the registers are for the chains
}
#elif defined(__ARM_FEATURE_DOTPROD)
using Sums = Ints[kRows][kVectors];
constexpr bool kFast = true;
constexpr int kLowest = -128;

INLINE void add_chain(const uint8_t* const* rows, Index at, const int8_t* weights, Sums& sums) {
  int8x16_t inputs[kRows];
  FOR_UNROLLED (int row = 0; row < kRows; ++row) inputs[row] = load<int8x16_t>(rows[row] + at);
  FOR_UNROLLED (int v = 0; v < kVectors; ++v) {
    const int8_t* column = weights + 16 * v;
    FOR_UNROLLED (int row = 0; row < kRows; ++row) {
      int32x4_t sum = vdotq_laneq_s32(int32x4_t(sums[row][v]), vld1q_s8(column), inputs[row], 0);
      sum = vdotq_laneq_s32(sum, vld1q_s8(column + 64), inputs[row], 1);
      sum = vdotq_laneq_s32(sum, vld1q_s8(column + 128), inputs[row], 2);
      sums[row][v] = Ints(vdotq_laneq_s32(sum, vld1q_s8(column + 192), inputs[row], 3));
    }
  }
}
#else
using Sums = Ints[kRows][kVectors];
constexpr bool kFast = false;  // slower than float32
constexpr int kLowest = 0;

inline void add_chain(const uint8_t* const* rows, Index at, const int8_t* weights, Sums& sums) {
  for (int row = 0; row < kRows; ++row)
    for (int out = 0; out < kOutputs; ++out)
      for (int in = 0; in < kChain; ++in)
        sums[row][out / kLanes][out % kLanes] +=
            rows[row][at + in] * weights[in / 4 * 64 + 4 * out + in % 4];
}
#endif

INLINE void put(const Ints (&row)[kVectors], Ints* to) {
  FOR_UNROLLED (int v = 0; v < kVectors; ++v) to[v] = row[v];
}

// A few rows of bytes, in segments that lie `pitch` apart, times one block of weights.
#if defined(__AVX512VNNI__)
__attribute__((noinline))  // inlined, its sums leave the registers
#else
__attribute__((always_inline))
#endif
inline void accumulate(const uint8_t* const* rows, Index pitch, const int8_t* weights,
                       Index segments, Index length, Ints (&result)[kRows][kVectors]) {
  Sums sums;  // cleared by rows, or the compiler uses a slow string instruction
  FOR_UNROLLED (int row = 0; row < kRows; ++row) std::memset(&sums[row], 0, sizeof sums[row]);
  for (Index segment = 0; segment < segments; ++segment)
    for (Index at = segment * pitch, end = at + length; at < end;
         at += kChain, weights += kChain * kOutputs)
      add_chain(rows, at, weights, sums);
  FOR_UNROLLED (int row = 0; row < kRows; ++row) put(sums[row], result[row]);
}

}  // namespace int8
