// The normal equations of the bundle adjustment. tracking/plain.py has them as a textbook does.
#pragma once

#include <vector>

#include "pose.hpp"

namespace bundle {

// The inverse of the Cholesky factor of a 3 x 3 matrix, of which the lower triangle is read.
inline void invert_factor(const double (&h)[3][3], double* out) {
  const double first = 1 / std::sqrt(h[0][0]), l10 = h[1][0] * first, l20 = h[2][0] * first;
  const double second = 1 / std::sqrt(h[1][1] - l10 * l10), l21 = (h[2][1] - l20 * l10) * second;
  const double third = 1 / std::sqrt(h[2][2] - l20 * l20 - l21 * l21), m10 = -l10 * first * second;
  const double inverse[9] = {
      first, 0, 0, m10, second, 0, -(l20 * first + l21 * m10) * third, -l21 * second * third,
      third};
  std::copy_n(inverse, 9, out);
}

}  // namespace bundle

// `CornerTerms.linearise`. The P columns are six for each view, the lens's, and the residual.
// With an empty `by_lens`, the lens has one: the log of the focal scale.
//   products   (P, P): Hessian and gradient, with the points eliminated
//   whitening  (N, 3, 3): the inverse of each point's Cholesky factor
//   coupling   (N, 3, P): between the whitened point and the columns
inline void corner_equations(Array<const Flag, 2> seen, Array<const double, 3> measured,
                             Array<const double, 3> anchor, Array<const double, 2> point,
                             Array<const double, 3> poses, Array<const double, 4> by_lens,
                             Array<const double, 1> damping, double focal, double focal_scale,
                             double width, double corner_stddev, Array<double, 2> products,
                             Array<double, 3> whitening, Array<double, 3> coupling) {
  constexpr int kMost = 12;  // columns that bear on one corner in one view
  const Index views = seen.shape[0], count = seen.shape[1],
              lens = larger<Index>(by_lens.shape[1], 1);
  const Index own = 7 + lens, size = 6 * views + lens + 1, pitch = rounded_up(size, 4);
  require(own <= kMost, "the array by_lens has too many values");
  measured.expect({views, 2, count});
  anchor.expect({3, 4, count});
  point.expect({3, count});
  poses.expect({views, 4, 4});
  by_lens.expect({views, by_lens.shape[1], 2, count});
  damping.expect({3});
  products.expect({size, size});
  whitening.expect({count, 3, 3});
  coupling.expect({count, 3, size});
  // Rows are padded to whole vectors.
  std::vector<double> squares(views * kMost * kMost), lower(size * pitch), columns(3 * pitch);
  double *c0 = columns.data(), *c1 = c0 + pitch, *c2 = c1 + pitch;
  const auto column_of = [&](Index view, Index i) {
    return i < 6 ? 6 * view + i : 6 * (views - 1) + i;
  };

  for (Index n = 0; n < count; ++n) {
    const Pose from = Pose::read(&anchor(0, 0, n), count);
    const double inverse_depth = point(2, n);
    double hessian[3][3] = {};
    std::fill_n(c0, 3 * pitch, 0.0);
    Index first = 6 * views;
    for (Index view = 0; view < views; ++view) {
      if (!seen(view, n)) continue;
      first = smaller(first, 6 * view);
      const Pose step = Pose::read(&poses(view)).relative(from);
      const Vector3 by_point[3] = {step.axes[0], step.axes[1], step.origin};
      const Vector3 scaled = step.turn({point(0, n), point(1, n), 1}) + step.origin * inverse_depth;
      const double inverse_z = 1 / larger(scaled.z, 1e-2), x = scaled.x * inverse_z,
                   y = scaled.y * inverse_z;
      const double dx = x - measured(view, 0, n) / focal_scale,
                   dy = y - measured(view, 1, n) / focal_scale;
      const double cauchy = 1 + (dx * dx + dy * dy) * squared(focal / width);
      const double w = focal_scale * focal / (corner_stddev * std::sqrt(cauchy)),
                   near = w * inverse_z * inverse_depth;

      double across[kMost] = {-near, 0, x * near, w * x * y, -w * (1 + x * x), w * y, w * x};
      double down[kMost] = {0, -near, y * near, w * (1 + y * y), -w * x * y, -w * x, w * y};
      for (Index i = 0; i < by_lens.shape[1]; ++i)
        across[6 + i] = w * by_lens(view, i, 0, n), down[6 + i] = w * by_lens(view, i, 1, n);
      across[own - 1] = w * dx, down[own - 1] = w * dy;
      double a[3], b[3];
      for (int i = 0; i < 3; ++i) {
        a[i] = w * inverse_z * (by_point[i].x - x * by_point[i].z);
        b[i] = w * inverse_z * (by_point[i].y - y * by_point[i].z);
        for (int j = 0; j <= i; ++j) hessian[i][j] += a[i] * a[j] + b[i] * b[j];
      }
      for (Index i = 0; i < own; ++i) {
        double* row = &squares[(view * kMost + i) * kMost];
        const double u = across[i], v = down[i];
        for (Index j = 0; j <= i; j += kDoubles)
          store(row + j, load<Doubles>(row + j) + u * load<Doubles>(across + j) +
                             v * load<Doubles>(down + j));
        const Index at = column_of(view, i);
        c0[at] += u * a[0] + v * b[0], c1[at] += u * a[1] + v * b[1], c2[at] += u * a[2] + v * b[2];
      }
    }

    for (int i = 0; i < 3; ++i) hessian[i][i] += damping(i);
    double* m = &whitening(n);
    bundle::invert_factor(hessian, m);
    FOR_SIMD (Index i = first; i < size; ++i) {
      c2[i] = m[6] * c0[i] + m[7] * c1[i] + m[8] * c2[i];
      c1[i] = m[3] * c0[i] + m[4] * c1[i];
      c0[i] = m[0] * c0[i];
    }
    for (Index i = first; i < size; ++i) {
      const double s0 = c0[i], s1 = c1[i], s2 = c2[i];
      if (s0 == 0 && s1 == 0 && s2 == 0) continue;
      double* row = &lower[i * pitch];
      for (Index j = first / kDoubles * kDoubles; j <= i; j += kDoubles)
        store(row + j, load<Doubles>(row + j) - s0 * load<Doubles>(c0 + j) -
                           s1 * load<Doubles>(c1 + j) - s2 * load<Doubles>(c2 + j));
    }
    for (int i = 0; i < 3; ++i) std::copy_n(c0 + i * pitch, size, &coupling(n, i));
  }

  for (Index view = 0; view < views; ++view)
    for (Index i = 0; i < own; ++i)
      for (Index j = 0; j <= i; ++j)
        lower[column_of(view, i) * pitch + column_of(view, j)] +=
            squares[(view * kMost + i) * kMost + j];
  for (Index i = 0; i < size; ++i)
    for (Index j = 0; j <= i; ++j) products(j, i) = products(i, j) = lower[i * pitch + j];
}

// `step_equations` in tracking/step_terms.py.
inline void step_equations(Array<const double, 3> poses, Array<const double, 3> stated,
                           Array<const double, 3> weights, Array<double, 1> residuals,
                           Array<double, 2> jacobian) {
  const Index count = stated.shape[0];
  poses.expect({count + 1, 4, 4});
  stated.expect({count, 4, 4});
  weights.expect({count, 6, 6});
  residuals.expect({6 * count});
  jacobian.expect({6 * count, 6 * count + 6});
  std::fill_n(jacobian.data, jacobian.size(), 0.0);
  for (Index k = 0; k < count; ++k) {
    const Pose step = Pose::read(&poses(k)).relative(Pose::read(&poses(k + 1))),
               odometry = Pose::read(&stated(k));
    const Vector3 shift = step.origin - odometry.origin,
                  turn = odometry.relative(step).rotation_vector();
    for (int row = 0; row < 6; ++row) {
      const double* w = &weights(k, row);
      const Vector3 on_shift = {w[0], w[1], w[2]}, on_turn = {w[3], w[4], w[5]};
      residuals(6 * k + row) = on_shift.dot(shift) + on_turn.dot(turn);
      const Vector3 by_ends[4] = {on_shift * -1, on_shift.cross(step.origin) - step.turn(on_turn),
                                  step.turn_back(on_shift), on_turn};
      for (int i = 0; i < 12; ++i) jacobian(6 * k + row, 6 * k + i) = by_ends[i / 3][i % 3];
    }
  }
}
