// Rigid transforms, in double precision.
#pragma once

#include <algorithm>

#include "simd.hpp"

struct Vector3 {
  double x, y, z;
  double operator[](int i) const { return i == 0 ? x : i == 1 ? y : z; }
  Vector3 operator+(Vector3 b) const { return {x + b.x, y + b.y, z + b.z}; }
  Vector3 operator-(Vector3 b) const { return {x - b.x, y - b.y, z - b.z}; }
  Vector3 operator*(double s) const { return {x * s, y * s, z * s}; }
  double dot(Vector3 b) const { return x * b.x + y * b.y + z * b.z; }
  Vector3 cross(Vector3 b) const {
    return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x};
  }
};

struct Pose {
  Vector3 axes[3], origin;  // the matrix's columns

  // From a row-major matrix with four columns, whose entries lie `stride` apart.
  static Pose read(const double* m, Index stride = 1) {
    const auto column = [&](int c) {
      return Vector3{m[c * stride], m[(4 + c) * stride], m[(8 + c) * stride]};
    };
    return {{column(0), column(1), column(2)}, column(3)};
  }

  // The quaternion need not be of unit length.
  static Pose from_quaternion(Vector3 v, double w, Vector3 origin) {
    const double s = 2 / (v.dot(v) + w * w);
    const auto turned = [&](Vector3 a) { return a + (v.cross(a) * w + v.cross(v.cross(a))) * s; };
    return {{turned({1, 0, 0}), turned({0, 1, 0}), turned({0, 0, 1})}, origin};
  }

  void write(double* m) const {
    for (int column = 0; column < 4; ++column) {
      for (int row = 0; row < 3; ++row)
        m[4 * row + column] = (column < 3 ? axes[column] : origin)[row];
      m[12 + column] = column == 3;
    }
  }

  Vector3 turn(Vector3 v) const { return axes[0] * v.x + axes[1] * v.y + axes[2] * v.z; }
  Vector3 turn_back(Vector3 v) const { return {axes[0].dot(v), axes[1].dot(v), axes[2].dot(v)}; }

  // `other` in this one's frame.
  Pose relative(const Pose& other) const {
    return {{turn_back(other.axes[0]), turn_back(other.axes[1]), turn_back(other.axes[2])},
            turn_back(other.origin - origin)};
  }

  // Exactly half a turn, whose direction is open, gives 0.
  Vector3 rotation_vector() const {
    const Vector3 sine =
        Vector3{axes[1].z - axes[2].y, axes[2].x - axes[0].z, axes[0].y - axes[1].x} * 0.5;
    const double length = std::sqrt(sine.dot(sine)),
                 cosine = (axes[0].x + axes[1].y + axes[2].z - 1) / 2;
    return length > 0 ? sine * (std::atan2(length, cosine) / length) : sine;
  }
};

// `PoseHistory.around`. A row begins with [x, y, z, qx, qy, qz, qw], and the `known` stamps rise.
inline void interpolate_poses(Array<const int64_t, 1> known, Array<const double, 2> rows,
                              Array<const int64_t, 1> stamps, Array<double, 3> poses) {
  const Index count = known.size();
  rows.expect({count, larger<Index>(rows.shape[1], 7)});
  poses.expect({stamps.size(), 4, 4});
  for (Index i = 0; i < stamps.size(); ++i) {
    const Index after = std::lower_bound(known.data, known.data + count, stamps(i)) - known.data;
    if (after == count || stamps(i) < known(0)) {
      std::fill_n(&poses(i), 16, NAN);
      continue;
    }
    const Index before = known(after) == stamps(i) ? after : after - 1;
    const double share =
        before == after ? 0
                        : double(stamps(i) - known(before)) / double(known(after) - known(before));
    const double *a = &rows(before), *b = &rows(after);
    // q and -q are one rotation, and only neighbours on the same side interpolate well.
    const double side = a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6] < 0 ? -1 : 1;
    double v[7];
    for (int k = 0; k < 7; ++k) v[k] = a[k] + share * ((k < 3 ? 1 : side) * b[k] - a[k]);
    Pose::from_quaternion({v[3], v[4], v[5]}, v[6], {v[0], v[1], v[2]}).write(&poses(i));
  }
}
