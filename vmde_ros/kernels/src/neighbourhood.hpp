// As geometry/neighbourhood.py.
#pragma once

#include <algorithm>

#include "simd.hpp"

// Of one plane, with zeros around it.
template <class T>
void sum_boxes(const T* plane, Index height, Index width, Index side, T* sums) {
  const Index reach = side / 2;
  Scratch<T> padded(width + 2 * reach);
  T* columns = padded + reach;
  for (Index y = 0; y < height; ++y) {
    std::fill_n(&padded[0], width + 2 * reach, T(0));
    for (Index row = larger<Index>(y - reach, 0); row < smaller(y + reach + 1, height); ++row)
      FOR_SIMD (Index x = 0; x < width; ++x) columns[x] += plane[row * width + x];
    T* out = sums + y * width;
    std::copy_n(columns - reach, width, out);
    for (Index shift = 1 - reach; shift <= reach; ++shift)
      FOR_SIMD (Index x = 0; x < width; ++x) out[x] += columns[x + shift];
  }
}

inline void box_sum(Array<const float, 3> maps, Index side, Array<float, 3> sums) {
  sums.expect(maps.shape);
  require(side > 0 && side % 2, "a box's side must be odd");
  for (Index map = 0; map < maps.shape[0]; ++map)
    sum_boxes(&maps(map), maps.shape[1], maps.shape[2], side, &sums(map));
}
