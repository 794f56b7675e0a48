// As depth/change.py.
#pragma once

#include <algorithm>
#include <vector>

#include "neighbourhood.hpp"

INLINE float edge_slope(const float* grey, Index pitch) {
  return std::fabs(grey[1] - grey[-1]) + std::fabs(grey[pitch] - grey[-pitch]);
}

inline void change_between(Array<const float, 3> before, Array<const float, 3> now,
                           Array<const Flag, 2> comparable, float misalignment,
                           float max_exposure_change, float noise_per_quartile, float most_noise,
                           float suspect_change, Array<float, 2> change) {
  const Index height = change.shape[0], width = change.shape[1], size = height * width;
  before.expect({3, height, width});
  now.expect(before.shape);
  comparable.expect(change.shape);
  if (!size) return;

  std::vector<float> sparse;
  sparse.reserve(size / 4);
  const auto gather = [&](auto of) {
    sparse.clear();
    for (int colour = 0; colour < 3; ++colour)
      for (Index y = 0; y < height; y += 4)
        for (Index x = 0; x < width; x += 4) {
          const float a = before(colour, y, x), b = now(colour, y, x);
          if (comparable(y, x) && !std::isnan(b - a)) sparse.push_back(of(a, b));
        }
    if (sparse.empty()) sparse.push_back(0);
  };
  gather([](float a, float b) { return b - a; });
  const float exposure = clamped(median(sparse), -max_exposure_change, max_exposure_change);
  gather([&](float a, float b) { return std::fabs(b - a - exposure) * fast_exp(larger(a, b)); });
  const auto quartile = sparse.begin() + (sparse.size() - 1) / 4;
  std::nth_element(sparse.begin(), quartile, sparse.end());
  const float noise = smaller(noise_per_quartile * *quartile, most_noise);

  // With the border repeated.
  const Index pitch = width + 2, padded = (height + 2) * pitch;
  Scratch<float> greys(2 * padded);
  for (int image = 0; image < 2; ++image)
    for (Index y = -1; y <= height; ++y) {
      const float* row = &(image ? now : before)(0, clamped<Index>(y, 0, height - 1));
      float* grey = greys + image * padded + (y + 1) * pitch + 1;
      FOR_SIMD (Index x = 0; x < width; ++x) grey[x] = row[x] + row[x + size] + row[x + 2 * size];
      grey[-1] = grey[0], grey[width] = grey[width - 1];
    }
  for (Index y = 0; y < height; ++y) {
    const float *a = &before(0, y), *b = &now(0, y), *grey = greys + (y + 1) * pitch + 1;
    const Flag* counts = &comparable(y);
    float* out = &change(y);
    FOR_SIMD (Index x = 0; x < width; ++x) {
      const float slope_before = edge_slope(grey + x, pitch),
                  slope_now = edge_slope(grey + x + padded, pitch);
      float excess = 0;
      FOR_UNROLLED (Index colour = 0; colour < 3; ++colour) {
        const float old = a[x + colour * size], seen = b[x + colour * size];
        const float allowed = larger(noise * fast_exp(-larger(old, seen)) - suspect_change, 0.0f);
        excess = larger(excess, std::fabs(seen - old - exposure) - allowed);
      }
      out[x] = (excess - misalignment / 6 * smaller(slope_before, slope_now)) * float(counts[x]);
    }
  }
}

// Where at least `least` pixels of the box around exceed the threshold.
inline void changed_patches(Array<const float, 2> change, float threshold, Index side, Index least,
                            Array<Flag, 2> changed) {
  changed.expect(change.shape);
  require(side > 0 && side % 2 && side < 16, "a box's side must be odd, and its sum fit a byte");
  const Index size = change.size();
  Scratch<uint8_t> bytes(2 * size);
  uint8_t *outliers = bytes, *counts = bytes + size;
  FOR_SIMD (Index i = 0; i < size; ++i) outliers[i] = change.data[i] > threshold;
  sum_boxes(outliers, change.shape[0], change.shape[1], side, counts);
  FOR_SIMD (Index i = 0; i < size; ++i) changed.data[i] = Flag(counts[i] >= uint8_t(least));
}
