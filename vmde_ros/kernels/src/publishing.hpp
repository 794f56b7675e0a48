// The work at the full working resolution.
#pragma once

#include "simd.hpp"

// `enlarged` in depth/belief.py, to twice the size.
inline void enlarge_belief(Array<const float, 2> log_depth, Array<const float, 2> stddev,
                           float unknown, Array<float, 3> result) {
  const Index height = log_depth.shape[0], width = log_depth.shape[1];
  stddev.expect(log_depth.shape);
  result.expect({2, 2 * height, 2 * width});
  if (!width) return;
  // A mixture of two beliefs, of which the far one has a quarter of the weight.
  const auto mean = [](float near, float far) { return near + 0.25f * (far - near); };
  const auto apart = [](float near, float far) { return 0.1875f * squared(far - near); };
  Scratch<float> rows(2 * (width + 2));
  float *means = rows + 1, *variances = means + width + 2;
  for (Index y = 0; y < 2 * height; ++y) {
    const Index near = y / 2, far = clamped<Index>(near + y % 2 * 2 - 1, 0, height - 1);
    const float *a = &log_depth(near), *b = &log_depth(far), *s = &stddev(near), *t = &stddev(far);
    FOR_SIMD (Index x = 0; x < width; ++x) {
      means[x] = mean(a[x], b[x]);
      variances[x] = mean(squared(s[x]), squared(t[x])) + apart(a[x], b[x]);
    }
    for (float* row : {means, variances}) row[-1] = row[0], row[width] = row[width - 1];
    float *out = &result(0, y), *wide = &result(1, y);
    FOR_SIMD (Index x = 0; x < width; ++x)
      FOR_UNROLLED (int half = 0; half < 2; ++half) {
        const Index other = x + 2 * half - 1;
        const float variance = mean(variances[x], variances[other]) + apart(means[x], means[other]);
        const float sigma = std::sqrt(larger(1e-6f, variance));
        out[2 * x + half] = mean(means[x], means[other]);
        wide[2 * x + half] = sigma > unknown / 10 ? unknown : sigma;
      }
  }
}

// `_maps` in depth/publishing.py, with `within_tolerance` of depth/reliability.py.
inline void publish_maps(Array<const float, 2> log_depth, Array<const float, 2> stddev,
                         Array<const Flag, 2> ignored, float scale_stddev, float log_gain,
                         float tolerance, float confidence, float min_range, float max_range,
                         float gross_failures, float unknown, Array<float, 3> maps,
                         Array<Flag, 2> mask) {
  stddev.expect(log_depth.shape);
  ignored.expect(log_depth.shape);
  mask.expect(log_depth.shape);
  maps.expect({3, mask.shape[0], mask.shape[1]});
  const Index size = mask.size();
  const float above = 2 / squared(std::log1p(tolerance)),
              below = 2 / squared(std::log1p(-tolerance));
  FOR_SIMD (Index i = 0; i < size; ++i) {
    const float variance = squared(scale_stddev) + squared(stddev.data[i]),
                relative = std::sqrt(variance);
    const auto mass_up_to = [&](float bound) {
      const float u = 1 / std::sqrt(variance * bound + 1);
      return u * (0.75f - 0.25f * u * u);
    };
    const float mass = mass_up_to(above) + mass_up_to(below),
                exponent = log_depth.data[i] + log_gain;
    const bool known = (relative < unknown / 2) & (exponent < 88) & (ignored.data[i] == 0);
    const float depth = known ? fast_exp(exponent) : NAN;
    const float reliability = known ? mass - 10 * gross_failures * larger(mass - 0.9f, 0.0f) : 0;
    maps.data[i] = depth, maps.data[i + size] = depth * relative,
    maps.data[i + 2 * size] = reliability;
    mask.data[i] = Flag((reliability >= confidence) & (depth >= min_range) & (depth <= max_range));
  }
}

// `cloud_rows` in geometry/points.py, for the mask's pixels in every `stride`-th row and column.
inline void cloud_rows(Array<const float, 2> depth, Array<const float, 2> stddev,
                       Array<const float, 2> reliability, Array<const uint8_t, 3> image,
                       Array<const Flag, 2> mask, Index stride, float fx, float fy, float cx,
                       float cy, float pixel_stddev, Array<float, 2> rows) {
  for (const auto& map : {depth, stddev, reliability}) map.expect(mask.shape);
  image.expect({mask.shape[0], mask.shape[1], 3});
  rows.expect({rows.shape[0], 11});
  require(stride > 0, "the stride must be positive");
  const float across = squared(pixel_stddev / fx), down = squared(pixel_stddev / fy);
  Index count = 0;
  for (Index row = 0; row < mask.shape[0]; row += stride)
    for (Index column = 0; column < mask.shape[1]; column += stride) {
      if (!mask(row, column)) continue;
      require(count < rows.shape[0], "the array has too few rows for the mask");
      const float x = (column - cx) * (1 / fx), y = (row - cy) * (1 / fy);
      const float z = depth(row, column), zz = squared(stddev(row, column));
      const uint8_t* rgb = &image(row, column);
      float* out = &rows(count++);
      out[0] = x * z, out[1] = y * z, out[2] = z;
      store(out + 3, uint32_t(rgb[0] << 16 | rgb[1] << 8 | rgb[2]));
      out[4] = zz * x * x + across * z * z, out[5] = zz * x * y, out[6] = zz * x;
      out[7] = zz * y * y + down * z * z, out[8] = zz * y, out[9] = zz;
      out[10] = reliability(row, column);
    }
  require(count == rows.shape[0], "the array has too many rows for the mask");
}
