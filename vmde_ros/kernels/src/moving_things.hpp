// As depth/moving_things.py, on `carried` and `landed`.
#pragma once

#include "memory.hpp"

inline void keep_in_place(Array<const float, 3> maps, Array<const float, 3> seen, Index side,
                          float clearly, Array<float, 3> carried, Array<Flag, 2> landed) {
  const Index height = landed.shape[0], width = landed.shape[1], size = height * width;
  maps.expect({larger<Index>(maps.shape[0], 5), height, width});
  carried.expect(maps.shape);
  seen.expect({3, height, width});
  require(side > 0 && side % 2, "a box's side must be odd");
  Scratch<float> both(2 * size);
  float *gain = both, *around = both + size;
  const float *put = &maps(2), *moved = &carried(2);
  FOR_SIMD (Index i = 0; i < size; ++i) {
    const auto own = [&](Index at) {
      return std::fabs(moved[at] - seen.data[at]) - 2 * std::fabs(put[at] - seen.data[at]);
    };
    gain[i] = own(i) + own(i + size) + own(i + 2 * size);
  }
  sum_boxes(gain, height, width, side, around);
  for (Index map = 0; map < maps.shape[0]; ++map) {
    const float* in = &maps(map);
    float* out = &carried(map);
    FOR_SIMD (Index i = 0; i < size; ++i) {
      const float stays = in[i], moves = out[i];
      out[i] = around[i] > 0 ? stays : moves;
    }
  }
  FOR_SIMD (Index i = 0; i < size; ++i) landed.data[i] = Flag(landed.data[i] | (around[i] > 0));
  if (maps.shape[0] < 6) return;
  float* floor = &carried(5);
  FOR_SIMD (Index i = 0; i < size; ++i)
    floor[i] = (around[i] > clearly * side * side) & (floor[i] > 0.5f) ? NAN : floor[i];
}

inline void follow_flow(Array<const float, 3> maps, Array<const float, 3> seen,
                        Array<const float, 3> flow, Array<const float, 1> ahead,
                        Array<const float, 2> back, Index side, float better, float noise,
                        float flow_error, float stray_stddev, float unknown,
                        Array<float, 3> carried, Array<Flag, 2> landed) {
  const int height = int(landed.shape[0]), width = int(landed.shape[1]);
  const Index size = Index(height) * width, count = maps.shape[0];
  maps.expect({larger<Index>(count, 5), larger(height, 2), larger(width, 2)});
  carried.expect(maps.shape);
  seen.expect({3, height, width});
  flow.expect({height, width, 2});
  ahead.expect({4});
  back.expect({3, 4});
  require(side > 0 && side % 2, "a box's side must be odd");

  memory::Places places(height, width);
  const auto locate = [&](int y) {
    const float* shifts = &flow(y);
    float *us = places.u, *vs = places.v;
    FOR_SIMD (int x = 0; x < width; ++x) {
      us[x] = float(2 * x + 1) * (1.0f / width) - 1 + shifts[2 * x];
      vs[x] = float(2 * y + 1) / height - 1 + shifts[2 * x + 1];
    }
    places.locate();
  };
  Scratch<float> both(2 * size), row(width);
  float *gain = both, *around = both + size;
  std::fill_n(gain, size, 0.0f);
  for (int y = 0; y < height; ++y) {
    locate(y);
    for (int colour = 0; colour < 3; ++colour) {
      places.sample(&maps(2 + colour), row);
      const float *followed = row, *moved = &carried(2 + colour, y), *now = &seen(colour, y);
      FOR_SIMD (int x = 0; x < width; ++x)
        gain[y * width + x] +=
            std::fabs(moved[x] - now[x]) - better * std::fabs(followed[x] - now[x]);
    }
  }
  sum_boxes(gain, height, width, side, around);

  // Few pixels are replaced.
  for (int y = 0; y < height; ++y) {
    locate(y);
    for (int x = 0; x < width; ++x) {
      const float u = places.u[x], v = places.v[x];
      if (!(around[y * width + x] > noise * side * side && std::fabs(u) <= 1 && std::fabs(v) <= 1))
        continue;
      for (Index map = 0; map < count; ++map) carried(map, y, x) = places.at(&maps(map), x);
      const float own = (ahead(0) * u + ahead(1) * v + ahead(2)) * fast_exp(carried(0, y, x));
      const auto pixel = [&](float inverse_depth) {
        const auto along = [&](int i) {
          return back(i, 0) * (float(2 * x + 1) / width - 1) +
                 back(i, 1) * (float(2 * y + 1) / height - 1) + back(i, 2) +
                 back(i, 3) * inverse_depth;
        };
        const float half = 0.5f / larger(along(2), 1e-6f);
        return std::pair(along(0) * half * width, along(1) * half * height);
      };
      const auto [far_x, far_y] = pixel(0);
      const auto [still_x, still_y] = pixel(1 / larger(own + ahead(3), 1e-3f));
      const float expected_x = still_x - far_x, expected_y = still_y - far_y,
                  found_x = 0.5f * width * u - far_x, found_y = 0.5f * height * v - far_y;
      const float share =
          clamped((expected_x * found_x + expected_y * found_y + squared(flow_error)) /
                      (squared(expected_x) + squared(expected_y) + squared(flow_error)),
                  0.0f, 1.0f);
      const float depth = larger(own + share * ahead(3), 1e-3f);
      const float stray =
          squared(found_x - share * expected_x) + squared(found_y - share * expected_y);
      const float variance =
          squared(carried(1, y, x) * own / depth) + squared(stray_stddev) * stray;
      carried(0, y, x) = fast_log(depth);
      carried(1, y, x) = smaller(std::sqrt(variance), unknown);
      landed(y, x) = Flag(1);
    }
  }
}
