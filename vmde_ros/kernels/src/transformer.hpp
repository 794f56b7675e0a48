// What lies between a transformer block's linear layers.
#pragma once

#include <algorithm>
#include <vector>

#include "helper.hpp"
#include "simd.hpp"

namespace transformer {

constexpr int kRows = 6, kPanel = 2 * kLanes;

#if defined(__AVX2__)
// AVX2 multiplies pairs of 16-bit integers as fast as single floats.
using Value = int16_t;
using Sums = Ints;
INLINE Sums products(const Value* left, Sums right) {
  return Sums(_mm256_madd_epi16(_mm256_set1_epi32(load<int32_t>(left)), __m256i(right)));
}
INLINE Value rounded(float value) {
  return Value(int(clamped(value, -32000.0f, 32000.0f) + 32768.5f) - 32768);
}
INLINE Floats store_weights(Value* to, Floats weights) {
  const __m256i whole = _mm256_cvtps_epi32(weights);
  store(to, _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1)));
  return _mm256_cvtepi32_ps(whole);
}
#else
using Value = float;
using Sums = Floats;
INLINE Sums products(const Value* left, Sums right) { return *left * right; }
INLINE Value rounded(float value) { return value; }
INLINE Floats store_weights(Value* to, Floats weights) {
  store(to, weights);
  return weights;
}
#endif

constexpr int kPair = 4 / sizeof(Value);  // values in a lane
constexpr float kCertain = 16384;         // the weight of a row's highest score

// Where (k, column) lies, in panels of kPanel columns that are `inner` long.
INLINE Index in_panels(Index k, Index column, Index inner) {
  return column / kPanel * kPanel * inner + (k / kPair * kPanel + column % kPanel) * kPair +
         k % kPair;
}

// kRows rows of `left` times one such panel.
INLINE void multiply(const Value* left, const Value* panel, Index inner, float* result,
                     Index pitch) {
  Sums sums[kRows][2] = {};
  for (Index k = 0; k < inner; k += kPair) {
    const Sums first = load<Sums>(panel + k * kPanel),
               second = load<Sums>(panel + k * kPanel + kLanes * kPair);
    FOR_UNROLLED (int row = 0; row < kRows; ++row) {
      sums[row][0] += products(left + row * inner + k, first);
      sums[row][1] += products(left + row * inner + k, second);
    }
  }
  FOR_UNROLLED (int row = 0; row < kRows; ++row)
    FOR_UNROLLED (int half = 0; half < 2; ++half)
      store(result + row * pitch + half * kLanes, __builtin_convertvector(sums[row][half], Floats));
}

// A softmax of `scores` times `gain`, not normalised; returns the sum. The padding has no weight.
inline float weigh(float* scores, float gain, Index count, Index padded, Value* weights) {
  std::fill(scores + count, scores + padded, -1e30f);
  Floats highest = load(scores);
  for (Index i = kLanes; i < padded; i += kLanes) highest = larger(highest, load(scores + i));
  const float top = lane_max(highest);
  // The floor keeps the weights' products from being denormal, which is slow.
  const Floats floor = Floats{} - 40;
  Floats sums = {};
  for (Index i = 0; i < padded; i += kLanes)
    sums += store_weights(weights + i,
                          kCertain * exp_in_range(larger((load(scores + i) - top) * gain, floor)));
  return lane_sum(sums);
}

}  // namespace transformer

// From (tokens, 3, heads, width) to (tokens, heads, width).
inline void attention(Array<const float, 4> qkv, Array<float, 3> result) {
  using namespace transformer;
  const Index tokens = result.shape[0], heads = result.shape[1], width = result.shape[2];
  qkv.expect({tokens, 3, heads, width});
  require(width % kPanel == 0, "a head's width must be a multiple of 16");
  const Index padded = rounded_up(tokens, kPanel);
  in_parts(heads, [&](Index head) {
    std::vector<Value> queries(rounded_up(tokens, kRows) * width), keys(padded * width),
        values(padded * width);
    std::vector<Value> weights(kRows * padded), one(width);
    std::vector<float> scores(kRows * padded), mixed(kRows * width), totals(width);
    // No sum may pass 2^31. The lengths of queries and keys bound the one, and the values' totals
    // the other.
    float longest[2] = {1e-20f, 1e-20f}, most = 1e-20f;
    for (Index token = 0; token < tokens; ++token) {
      for (int part = 0; part < 2; ++part) {
        Floats squares = {};
        for (Index k = 0; k < width; k += kLanes)
          squares += squared(load(&qkv(token, part, head, k)));
        longest[part] = larger(lane_sum(squares), longest[part]);
      }
      const float* value = &qkv(token, 2, head);
#pragma omp simd reduction(max : most)
      for (Index k = 0; k < width; ++k) {
        totals[k] += std::fabs(value[k]);
        most = larger(std::fabs(value[k]), most);
      }
    }
    const float total = larger(*std::max_element(totals.begin(), totals.end()), 1e-20f);
    const float room = larger(2e9f / kCertain - float(tokens), 1.0f);
    const float gains[3] = {32000 / std::sqrt(longest[0]), 32000 / std::sqrt(longest[1]),
                            smaller(room / total, 32000 / most)};
    const auto round_into = [&](Index token, int part, Value* out) {
      const float *in = &qkv(token, part, head), gain = gains[part];
      FOR_SIMD (Index k = 0; k < width; ++k) out[k] = rounded(gain * in[k]);
    };
    for (Index token = 0; token < tokens; ++token) {
      round_into(token, 0, &queries[token * width]);
      round_into(token, 1, one.data());
      Value* column = &keys[in_panels(0, token, width)];
      for (Index k = 0; k < width; k += kPair) std::memcpy(column + k * kPanel, &one[k], 4);
      round_into(token, 2, one.data());
      for (Index k = 0; k < width; k += kPanel) {
        Value* row = &values[in_panels(token, k, padded)];
        FOR_UNROLLED (int i = 0; i < kPanel; ++i) row[i * kPair] = one[k + i];
      }
    }

    const float to_logits = 1 / gains[0] / gains[1] / std::sqrt(float(width));
    for (Index top = 0; top < tokens; top += kRows) {
      float sums[kRows];
      for (Index i = 0; i < padded; i += kPanel)
        multiply(&queries[top * width], &keys[i * width], width, &scores[i], padded);
      for (int row = 0; row < kRows; ++row)
        sums[row] = weigh(&scores[row * padded], to_logits, tokens, padded, &weights[row * padded]);
      for (Index k = 0; k < width; k += kPanel)
        multiply(weights.data(), &values[k * padded], padded, &mixed[k], width);
      for (int row = 0; row < kRows && top + row < tokens; ++row) {
        float *out = &result(top + row, head), gain = 1 / (sums[row] * gains[2]);
        FOR_SIMD (Index k = 0; k < width; ++k) out[k] = gain * mixed[row * width + k];
      }
    }
  });
}

// In place, to 5e-4. The polynomial is a minimax fit of the normal distribution's integral.
inline void gelu(Array<float, 1> values) {
  FOR_SIMD (Index i = 0; i < values.shape[0]; ++i) {
    const float x = larger(-4.0f, values.data[i]), t = smaller(x, 4.0f), q = t * t;
    const float high = 4.77639368e-05f + q * (-1.58882816e-06f + q * 2.25882127e-08f);
    const float low = -6.45544568e-02f + q * (8.76370090e-03f + q * (-8.12188494e-04f + q * high));
    values.data[i] = x * (0.5f + t * (3.97870340e-01f + q * low));
  }
}

// Of each row. `affine` holds the gains, and then the biases.
inline void layer_norm(Array<const float, 2> tokens, Array<const float, 2> affine, float epsilon,
                       Array<float, 2> result) {
  const Index width = tokens.shape[1];
  affine.expect({2, width});
  result.expect(tokens.shape);
  for (Index row = 0; row < tokens.shape[0]; ++row) {
    const float *in = &tokens(row), *gains = &affine(0), *biases = &affine(1);
    float mean = 0, squares = 0, *out = &result(row);
#pragma omp simd reduction(+ : mean)
    for (Index i = 0; i < width; ++i) mean += in[i];
    mean /= width;
#pragma omp simd reduction(+ : squares)
    for (Index i = 0; i < width; ++i) squares += squared(in[i] - mean);
    const float gain = 1 / std::sqrt(squares / width + epsilon);
    FOR_SIMD (Index i = 0; i < width; ++i) out[i] = (in[i] - mean) * gain * gains[i] + biases[i];
  }
}
