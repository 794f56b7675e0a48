// What lies between a transformer block's linear layers.
#pragma once

#include <algorithm>

#include "simd.hpp"

namespace transformer {

constexpr int kRows = 6, kPanel = 2 * kLanes;

// kRows rows of `left`, which are `inner` long, times a panel of (inner, kPanel).
INLINE void multiply(const float* left, const float* panel, Index inner, float* result, Index pitch) {
  Floats sums[kRows][2] = {};
  for (Index k = 0; k < inner; ++k) {
    const Floats first = load(panel + k * kPanel), second = load(panel + k * kPanel + kLanes);
    UNROLLED for (int row = 0; row < kRows; ++row) {
      sums[row][0] += left[row * inner + k] * first;
      sums[row][1] += left[row * inner + k] * second;
    }
  }
  UNROLLED for (int row = 0; row < kRows; ++row) {
    store(result + row * pitch, sums[row][0]);
    store(result + row * pitch + kLanes, sums[row][1]);
  }
}

// In place and not normalised; returns the sum. From `count` to `padded` there is no weight.
inline float exponentiate(float* scores, Index count, Index padded) {
  std::fill(scores + count, scores + padded, -1e30f);
  Floats highest = load(scores), sums = {};
  for (Index i = kLanes; i < padded; i += kLanes) highest = larger(highest, load(scores + i));
  const float top = lane_max(highest);
  // The floor keeps the weights' products from being denormal, which is slow.
  VECTORISED for (Index i = 0; i < padded; ++i) scores[i] = fast_exp(larger(scores[i] - top, -40.0f));
  for (Index i = 0; i < padded; i += kLanes) sums += load(scores + i);
  return lane_sum(sums);
}

}  // namespace transformer

// From (tokens, 3, heads, width) to (tokens, heads, width).
inline void attention(Array<const float, 4> qkv, Array<float, 3> result) {
  using namespace transformer;
  const auto [tokens, heads, width] = result.shape;
  qkv.expect({tokens, 3, heads, width});
  require(width % kPanel == 0, "a head's width must be a multiple of 16");
  const Index padded = rounded_up(tokens, kPanel);
  const float scale = 1 / std::sqrt(float(width));
  Scratch<float> keys(padded * width), values(padded * width), scores(kRows * padded), few(kRows * width);
  std::fill_n(&keys[0], padded * width, 0.0f);
  std::fill_n(&values[0], padded * width, 0.0f);
  for (Index head = 0; head < heads; ++head) {
    for (Index token = 0; token < tokens; ++token) {
      float* column = keys + token / kPanel * kPanel * width + token % kPanel;
      for (Index k = 0; k < width; ++k) column[k * kPanel] = scale * qkv(token, 1, head, k);
      for (Index k = 0; k < width; k += kPanel)
        std::copy_n(&qkv(token, 2, head, k), kPanel, values + k * padded + token * kPanel);
    }
    for (Index top = 0; top < tokens; top += kRows) {
      float sums[kRows];
      for (int row = 0; row < kRows; ++row)
        std::copy_n(&qkv(smaller(top + row, tokens - 1), 0, head), width, few + row * width);
      for (Index i = 0; i < padded; i += kPanel) multiply(few, keys + i * width, width, scores + i, padded);
      for (int row = 0; row < kRows; ++row) sums[row] = exponentiate(scores + row * padded, tokens, padded);
      for (Index k = 0; k < width; k += kPanel) multiply(scores, values + k * padded, padded, few + k, width);
      for (int row = 0; row < kRows && top + row < tokens; ++row) {
        float *out = &result(top + row, head), gain = 1 / sums[row];
        VECTORISED for (Index k = 0; k < width; ++k) out[k] = gain * few[row * width + k];
      }
    }
  }
}

// In place, to 5e-4. The polynomial is a minimax fit of the normal distribution's integral.
inline void gelu(Array<float, 1> values) {
  VECTORISED for (Index i = 0; i < values.shape[0]; ++i) {
    const float x = larger(-4.0f, values.data[i]), t = smaller(x, 4.0f), q = t * t;
    const float high = 4.77639368e-05f + q * (-1.58882816e-06f + q * 2.25882127e-08f);
    const float low = -6.45544568e-02f + q * (8.76370090e-03f + q * (-8.12188494e-04f + q * high));
    values.data[i] = x * (0.5f + t * (3.97870340e-01f + q * low));
  }
}
