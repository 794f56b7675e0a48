// `plain_alignment` in tracking/patches.py.
#pragma once

#include "simd.hpp"

namespace patches {

constexpr int kRadius = 5, kSide = 2 * kRadius + 1, kPixels = kSide * kSide, kFree = 6;
constexpr int kPadded = rounded_up(kPixels, kLanes), kIterations = 4;
using Patch = float[kPadded];  // zero beyond kPixels

INLINE float dot(const Patch a, const Patch b) {
  Floats sums = {};
  for (int i = 0; i < kPadded; i += kLanes) sums += load(a + i) * load(b + i);
  return lane_sum(sums);
}

// Takes out the mean, and gives the length that is left.
INLINE float centre(Patch values) {
  Floats sums = {};
  for (int i = 0; i < kPadded; i += kLanes) sums += load(values + i);
  const float mean = lane_sum(sums) / kPixels;
  FOR_SIMD (int i = 0; i < kPixels; ++i) values[i] -= mean;
  return std::sqrt(dot(values, values)) + 1e-6f;
}

// In place, of a positive definite matrix.
inline void invert(double (&m)[kFree][kFree]) {
  for (int k = 0; k < kFree; ++k) {
    const double pivot = 1 / m[k][k];
    m[k][k] = 1;
    for (double& each : m[k]) each *= pivot;
    for (int row = 0; row < kFree; ++row) {
      if (row == k) continue;
      const double factor = m[row][k];
      m[row][k] = 0;
      for (int column = 0; column < kFree; ++column) m[row][column] -= factor * m[k][column];
    }
  }
}

}  // namespace patches

inline void align_patches(Array<const float, 2> picture, Array<const float, 3> looks,
                          Array<const double, 1> stiffness, Array<double, 3> warps,
                          Array<double, 1> correlation) {
  using namespace patches;
  const Index count = looks.shape[0];
  const int height = int(picture.shape[0]), width = int(picture.shape[1]);
  require(height > 1 && width > 1, "the picture is too small");
  looks.expect({count, kSide + 2, kSide + 2});
  stiffness.expect({kFree});
  warps.expect({count, 2, 3});
  correlation.expect({count});
  Patch us = {}, vs = {}, look = {}, seen = {}, by[kFree] = {};
  for (int i = 0; i < kPixels; ++i) us[i] = i % kSide - kRadius, vs[i] = i / kSide - kRadius;
  for (Index n = 0; n < count; ++n) {
    for (int y = 0; y < kSide; ++y) {
      const float *above = &looks(n, y, 1), *own = above + kSide + 2, *below = own + kSide + 2;
      FOR_SIMD (int x = 0; x < kSide; ++x) {
        look[y * kSide + x] = own[x];
        by[0][y * kSide + x] = (own[x + 1] - own[x - 1]) / 2;
        by[1][y * kSide + x] = (below[x] - above[x]) / 2;
      }
    }
    FOR_SIMD (int i = 0; i < kPixels; ++i) {
      by[2][i] = by[0][i] * us[i], by[3][i] = by[0][i] * vs[i];
      by[4][i] = by[1][i] * us[i], by[5][i] = by[1][i] * vs[i];
    }
    const float length = centre(look);
    double inverse[kFree][kFree], total[kFree] = {};
    for (int j = 0; j < kFree; ++j) {
      centre(by[j]);
      const float along = dot(by[j], look) / squared(length);
      FOR_SIMD (int i = 0; i < kPadded; ++i) by[j][i] -= along * look[i];
      for (int k = 0; k <= j; ++k) inverse[j][k] = inverse[k][j] = dot(by[j], by[k]);
      inverse[j][j] += stiffness(j);
    }
    invert(inverse);

    double* w = &warps(n);
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      const float a = w[0], b = w[1], across = w[2], c = w[3], d = w[4], down = w[5];
      FOR_SIMD (int i = 0; i < kPixels; ++i) {
        const float x = clamped(a * us[i] + b * vs[i] + across, 0.0f, width - 1.0f),
                    y = clamped(c * us[i] + d * vs[i] + down, 0.0f, height - 1.0f);
        const int column = smaller(int(x), width - 2), row = smaller(int(y), height - 2);
        const int at = row * width + column;
        const float *p = picture.data, right = x - column;
        const float upper = p[at] + right * (p[at + 1] - p[at]),
                    lower = p[at + width] + right * (p[at + width + 1] - p[at + width]);
        seen[i] = upper + (y - row) * (lower - upper);
      }
      const float gain = length / centre(seen);
      correlation(n) = gain * dot(seen, look) / squared(length);
      double pull[kFree], step[kFree] = {};
      for (int j = 0; j < kFree; ++j) pull[j] = gain * dot(by[j], seen) - stiffness(j) * total[j];
      for (int j = 0; j < kFree; ++j) {
        for (int k = 0; k < kFree; ++k) step[j] += inverse[j][k] * pull[k];
        total[j] += step[j];
      }
      const double p = 1 + step[2], q = step[3], r = step[4], s = 1 + step[5];
      for (double* row : {w, w + 3}) {
        const double first = (row[0] * s - row[1] * r) / (p * s - q * r),
                     second = (row[1] * p - row[0] * q) / (p * s - q * r);
        row[0] = first, row[1] = second, row[2] -= first * step[0] + second * step[1];
      }
    }
  }
}
