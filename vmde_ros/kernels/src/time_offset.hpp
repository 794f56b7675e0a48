// As calibration/time_offset.py.
#pragma once

#include "pose.hpp"

// For each of C pairs of poses and N corners' rays, (C, N) squared misses in the image plane.
inline void epipolar_misses(Array<const double, 3> before, Array<const double, 3> after,
                            Array<const float, 2> start, Array<const float, 2> seen,
                            float max_inverse_depth, Array<float, 2> misses) {
  const Index candidates = misses.shape[0], count = misses.shape[1];
  before.expect({candidates, 4, 4});
  after.expect(before.shape);
  start.expect({3, count});
  seen.expect(start.shape);
  for (Index c = 0; c < candidates; ++c) {
    double exact[16];
    Pose::read(&after(c)).relative(Pose::read(&before(c))).write(exact);
    float m[12], *out = &misses(c);
    std::copy_n(exact, 12, m);
    const float *ray = start.data, *u = seen.data, *v = u + count;
    FOR_SIMD (Index n = 0; n < count; ++n) {
      const float x = ray[n], y = ray[n + count], z = ray[n + 2 * count],
                  far_z = m[8] * x + m[9] * y + m[10] * z;
      const float miss_x = u[n] * far_z - (m[0] * x + m[1] * y + m[2] * z),
                  slope_x = m[3] - u[n] * m[11];
      const float miss_y = v[n] * far_z - (m[4] * x + m[5] * y + m[6] * z),
                  slope_y = m[7] - v[n] * m[11];
      const float best =
          (miss_x * slope_x + miss_y * slope_y) / (squared(slope_x) + squared(slope_y) + 1e-12f);
      const float inverse_depth = clamped(best, 0.0f, max_inverse_depth);
      out[n] =
          squared(miss_x - inverse_depth * slope_x) + squared(miss_y - inverse_depth * slope_y);
    }
  }
}
