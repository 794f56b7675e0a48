// Loops of the local map that NumPy runs slowly. kernels/map.py says what each one gives.
#pragma once

#include <algorithm>
#include <vector>

#include "simd.hpp"

inline void running_max(Array<const float, 2> values, Array<float, 2> result) {
  result.expect(values.shape);
  const Index width = values.shape[1];
  for (Index row = 0; row < values.shape[0]; ++row) {
    const float *own = &values(row), *before = row ? &result(row - 1) : own;
    float* out = &result(row);
    FOR_SIMD (Index x = 0; x < width; ++x) {
      const float a = before[x], b = own[x];
      out[x] = (a > b) | (a != a) ? a : b;
    }
  }
}

inline void least_rows(Array<const float, 2> values, Array<int64_t, 2> rows) {
  const Index width = values.shape[1];
  rows.expect({3, width});
  require(values.shape[0] >= 3, "the array needs three rows");
  std::vector<float> least(3 * width, INFINITY);
  std::vector<int> places(3 * width);
  for (int row = 0; row < values.shape[0]; ++row) {
    const float* own = &values(row);
    float *a = least.data(), *b = a + width, *c = b + width;
    int *at_a = places.data(), *at_b = at_a + width, *at_c = at_b + width;
    FOR_SIMD (Index x = 0; x < width; ++x) {
      const float value = own[x], va = a[x], vb = b[x], vc = c[x];
      const int ia = at_a[x], ib = at_b[x], ic = at_c[x];
      const bool first = (value < va) | (row < 1), second = (value < vb) | (row < 2),
                 third = (value < vc) | (row < 3);
      a[x] = first ? value : va, at_a[x] = first ? row : ia;
      b[x] = first ? va : second ? value : vb, at_b[x] = first ? ia : second ? row : ib;
      c[x] = second ? vb : third ? value : vc, at_c[x] = second ? ib : third ? row : ic;
    }
  }
  std::copy(places.begin(), places.end(), rows.data);
}

inline void pursuit(Array<const float, 2> targets, Array<const float, 2> most, float max_step,
                    Array<float, 2> result) {
  most.expect(targets.shape);
  result.expect(targets.shape);
  const Index width = targets.shape[1];
  const std::vector<float> start(width);
  for (Index row = 0; row < targets.shape[0]; ++row) {
    const float *target = &targets(row), *limit = &most(row),
                *before = row ? &result(row - 1) : start.data();
    float* out = &result(row);
    FOR_SIMD (Index x = 0; x < width; ++x) {
      const float step = target[x] - before[x], taken = clamped(step, -limit[x], limit[x]);
      out[x] = before[x] + (std::fabs(step) < max_step ? taken : 0);
    }
  }
}

// To 1e-6 radians, by a polynomial for the first octant.
inline void polar(Array<const float, 1> xs, Array<const float, 1> ys, Array<float, 3> result) {
  const Index width = xs.size();
  result.expect({2, ys.size(), width});
  for (Index row = 0; row < ys.size(); ++row) {
    const float y = ys(row), up = std::fabs(y);
    float *ranges = &result(0, row), *bearings = &result(1, row);
    FOR_SIMD (Index i = 0; i < width; ++i) {
      const float x = xs.data[i], aside = std::fabs(x);
      const float t = smaller(aside, up) / (larger(aside, up) + 1e-30f), q = t * t;
      const float high =
          -0.0752896400f + q * (0.0429096138f + q * (-0.0161657367f + q * 0.0028662257f));
      const float octant =
          t *
          (1 + q * (-0.3333314528f +
                    q * (0.1999355085f + q * (-0.1420889944f + q * (0.1065626393f + q * high)))));
      const float quadrant = up > aside ? 1.57079633f - octant : octant;
      ranges[i] = std::sqrt(x * x + y * y);
      bearings[i] = std::copysign(x < 0 ? 3.14159265f - quadrant : quadrant, y);
    }
  }
}
