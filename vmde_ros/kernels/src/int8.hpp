// Linear layers and convolutions in 8-bit integers. kernels/int8.py lays the weights out.
#pragma once

#include <algorithm>

#include "simd.hpp"

#if defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
#endif

namespace int8 {

constexpr int kOutputs = 16, kChain = 16;  // of a block of weights: its columns and rows
constexpr int kVectors = kOutputs / kLanes, kRowsInCache = 60;
#if defined(__AVX512VNNI__)
constexpr int kRows = 10;
#else
constexpr int kRows = 5;
#endif

using Weights = Array<const int8_t, 4>;  // (blocks, kernel rows, inputs / 4, 16 outputs x 4 inputs)
using Columns = Array<const float, 2>;   // for each output: step, sum of its weights, bias

#if defined(__AVX512VNNI__)
using Sixteen = int32_t __attribute__((vector_size(64)));
using Sums = Sixteen[kRows];
INLINE void put(Sixteen row, Ints* to) { _mm512_storeu_si512(to, __m512i(row)); }
constexpr bool kFast = true;
constexpr int kLowest = 0;

INLINE void add_chain(const uint8_t* const* rows, Index at, const int8_t* weights, Sums& sums) {
  UNROLLED for (int step = 0; step < kChain / 4; ++step)
    UNROLLED for (int row = 0; row < kRows; ++row) {
      const auto four = _mm512_set1_epi32(load<int32_t>(rows[row] + at + 4 * step));
      sums[row] = Sixteen(_mm512_dpbusd_epi32(__m512i(sums[row]), four, load<__m512i>(weights + 64 * step)));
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
  UNROLLED for (int step = 0; step < kChain / 4; ++step) {
    const auto left = load<__m256i>(weights + 64 * step), right = load<__m256i>(weights + 64 * step + 32);
    UNROLLED for (int row = 0; row < kRows; ++row) {
      const auto four = _mm256_set1_epi32(load<int32_t>(rows[row] + at + 4 * step));
      const auto a = _mm256_maddubs_epi16(four, left), b = _mm256_maddubs_epi16(four, right);
      chain[row][0] = step ? _mm256_add_epi16(chain[row][0], a) : a;
      chain[row][1] = step ? _mm256_add_epi16(chain[row][1], b) : b;
      asm("" : "+x"(chain[row][0]), "+x"(chain[row][1]));  // reordered, the sums would spill
    }
  }
  UNROLLED for (int row = 0; row < kRows; ++row)
    UNROLLED for (int v = 0; v < kVectors; ++v)
      sums[row][v] += Ints(_mm256_madd_epi16(chain[row][v], _mm256_set1_epi16(1)));
  asm("" : "+m"(sums));  // the registers are for the chains
}
#elif defined(__ARM_FEATURE_DOTPROD)
using Sums = Ints[kRows][kVectors];
constexpr bool kFast = true;
constexpr int kLowest = -128;

INLINE void add_chain(const uint8_t* const* rows, Index at, const int8_t* weights, Sums& sums) {
  int8x16_t inputs[kRows];
  UNROLLED for (int row = 0; row < kRows; ++row) inputs[row] = load<int8x16_t>(rows[row] + at);
  UNROLLED for (int v = 0; v < kVectors; ++v) {
    const int8_t* column = weights + 16 * v;
    UNROLLED for (int row = 0; row < kRows; ++row) {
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
        sums[row][out / kLanes][out % kLanes] += rows[row][at + in] * weights[in / 4 * 64 + 4 * out + in % 4];
}
#endif

INLINE void put(const Ints (&row)[kVectors], Ints* to) {
  UNROLLED for (int v = 0; v < kVectors; ++v) to[v] = row[v];
}

#if defined(__AVX512VNNI__)
__attribute__((noinline))  // inlined, its sums leave the registers
#else
__attribute__((always_inline))
#endif
inline void accumulate(const uint8_t* const* rows, Index pitch, const int8_t* weights, Index segments,
                                                 Index length, Ints (&result)[kRows][kVectors]) {
  Sums sums;  // cleared by rows, or the compiler uses a slow string instruction
  UNROLLED for (int row = 0; row < kRows; ++row) std::memset(&sums[row], 0, sizeof sums[row]);
  for (Index segment = 0; segment < segments; ++segment)
    for (Index at = segment * pitch, end = at + length; at < end; at += kChain, weights += kChain * kOutputs)
      add_chain(rows, at, weights, sums);
  UNROLLED for (int row = 0; row < kRows; ++row) put(sums[row], result[row]);
}

// A value is step * (its byte - zero).
struct Scale {
  float step, zero;

  // Spans the values and 0. If one is not finite, so is every result.
  static Scale of(const float* values, Index count) {
    Floats low[2] = {}, high[2] = {}, poison[2] = {};
    Index i = 0;
    for (; i + 2 * kLanes <= count; i += 2 * kLanes)
      UNROLLED for (int half = 0; half < 2; ++half) {
        const Floats value = load(values + i + half * kLanes);
        low[half] = smaller(low[half], value), high[half] = larger(high[half], value);
        poison[half] += value * 0;
      }
    float least = -lane_max(-smaller(low[0], low[1])), most = lane_max(larger(high[0], high[1]));
    float bad = lane_sum(poison[0] + poison[1]);
    for (; i < count; ++i)
      least = smaller(least, values[i]), most = larger(most, values[i]), bad += values[i] * 0;
    const float step = larger((most - least) / 255, 1e-20f);
    return {step + bad, std::floor(clamped(0.5f - least / step, 0.0f, 255.0f))};
  }

  void quantise(const float* values, Index count, uint8_t* bytes) const {
    const float gain = 1 / step, offset = zero + 0.5f;
    VECTORISED for (Index i = 0; i < count; ++i)
      bytes[i] = uint8_t(int(clamped(values[i] * gain + offset, 0.0f, 255.0f)) + kLowest);
  }
};

struct Row {
  const uint8_t* bytes;
  Scale scale;
};

// Up to kRowsInCache rows of the result. A row's inputs lie in segments, `pitch` bytes apart.
inline void multiply(const Row* rows, Index count, Index pitch, Weights weights, Columns columns,
                     float* result, Index outputs) {
  for (Index block = 0; block < weights.shape[0]; ++block) {
    const Index first = block * kOutputs, width = smaller<Index>(kOutputs, outputs - first);
    for (Index top = 0; top < count; top += kRows) {
      const uint8_t* inputs[kRows];
      UNROLLED for (int row = 0; row < kRows; ++row) inputs[row] = rows[smaller(top + row, count - 1)].bytes;
      Ints whole[kRows][kVectors];
      accumulate(inputs, pitch, &weights(block), weights.shape[1], 4 * weights.shape[2], whole);
      const float *steps = &columns(0, first), *totals = &columns(1, first), *biases = &columns(2, first);
      UNROLLED for (int row = 0; row < kRows; ++row) {
        if (top + row >= count) break;
        const Scale scale = rows[top + row].scale;
        float partial[kOutputs], *place = result + (top + row) * outputs + first;
        UNROLLED for (int v = 0, o = 0; v < kVectors; ++v, o += kLanes) {
          const Floats sum = __builtin_convertvector(whole[row][v], Floats) - (scale.zero + kLowest) * load(totals + o);
          store((width == kOutputs ? place : partial) + o, sum * scale.step * load(steps + o) + load(biases + o));
        }
        if (width < kOutputs) std::copy_n(partial, width, place);
      }
    }
  }
}

inline void expect_layout(Weights weights, Columns columns, Index segments, Index inputs, Index outputs) {
  weights.expect({rounded_up(outputs, kOutputs) / kOutputs, segments, rounded_up(inputs, kChain) / 4, 64});
  columns.expect({3, rounded_up(outputs, kOutputs)});
}

}  // namespace int8

// Each row has its own scale.
inline void int8_linear(Array<const float, 2> input, int8::Weights weights, int8::Columns columns,
                        Array<float, 2> result) {
  using namespace int8;
  const auto [count, inputs] = input.shape;
  result.expect({count, result.shape[1]});
  expect_layout(weights, columns, 1, inputs, result.shape[1]);
  Scratch<uint8_t> bytes(kRowsInCache * inputs + kChain);  // what lies beyond a row has no weight
  Row rows[kRowsInCache];
  for (Index top = 0; top < count; top += kRowsInCache) {
    const Index taken = smaller<Index>(kRowsInCache, count - top);
    for (Index row = 0; row < taken; ++row) {
      rows[row] = {bytes + row * inputs, Scale::of(&input(top + row), inputs)};
      rows[row].scale.quantise(&input(top + row), inputs, bytes + row * inputs);
    }
    multiply(rows, taken, 0, weights, columns, &result(top), result.shape[1]);
  }
}

// Channels last, with a square kernel and one scale for the whole input.
inline void int8_convolution(Array<const float, 3> input, int8::Weights weights, int8::Columns columns,
                             Index stride, Index padding, Array<float, 3> result) {
  using namespace int8;
  const auto [height, width, channels] = input.shape;
  const Index side = weights.shape[1], outputs = result.shape[2];
  require(stride > 0 && padding >= 0 && smaller(height, width) + 2 * padding >= side, "the kernel does not fit");
  result.expect({(height + 2 * padding - side) / stride + 1, (width + 2 * padding - side) / stride + 1, outputs});
  expect_layout(weights, columns, side, side * channels, outputs);

  const Scale scale = Scale::of(input.data, input.size());
  const Index pitch = (width + 2 * padding) * channels, size = (height + 2 * padding) * pitch + kChain;
  Scratch<uint8_t> bytes(size);
  std::memset(bytes, int(scale.zero) + kLowest, size);
  for (Index y = 0; y < height; ++y)
    scale.quantise(&input(y), width * channels, bytes + (y + padding) * pitch + padding * channels);

  Row rows[kRowsInCache];
  const Index count = result.shape[0] * result.shape[1];
  for (Index top = 0, x = 0, y = 0; top < count; top += kRowsInCache) {
    const Index taken = smaller<Index>(kRowsInCache, count - top);
    for (Index row = 0; row < taken; ++row) {
      rows[row] = {bytes + stride * (y * pitch + x * channels), scale};
      if (++x == result.shape[1]) x = 0, ++y;
    }
    multiply(rows, taken, pitch, weights, columns, result.data + top * outputs, outputs);
  }
}
