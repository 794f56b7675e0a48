// As depth/memory.py.
#pragma once

#include <algorithm>

#include "neighbourhood.hpp"

namespace memory {

// One row's places in a map, in grid coordinates, and bilinear look-ups at them.
struct Places {
  Places(int height, int width)
      : height(height),
        width(width),
        u(width),
        v(width),
        across(width),
        down(width),
        first(width) {}

  // After `u` and `v` have been set. The border repeats.
  void locate() {
    const int columns = width, rows = height;
    FOR_SIMD (int i = 0; i < columns; ++i) {
      const float x = clamped((u[i] + 1) * (0.5f * columns) - 0.5f, 0.0f, columns - 1.0f);
      const float y = clamped((v[i] + 1) * (0.5f * rows) - 0.5f, 0.0f, rows - 1.0f);
      const int column = smaller(int(x), columns - 2), row = smaller(int(y), rows - 2);
      first[i] = row * columns + column, across[i] = x - column, down[i] = y - row;
    }
  }

  float at(const float* map, int i) const {
    using Pair = float __attribute__((vector_size(8)));
    const Pair top = load<Pair>(map + first[i]), bottom = load<Pair>(map + first[i] + width);
    const Pair both = top + down[i] * (bottom - top);
    return both[0] + across[i] * (both[1] - both[0]);
  }

  void sample(const float* map, float* out) const {
    for (int i = 0; i < width; ++i) out[i] = at(map, i);
  }

  const int height, width;
  Scratch<float> u, v, across, down;
  Scratch<int> first;  // of the four pixels around
};

}  // namespace memory

// `_carried`.
inline void carry_maps(Array<const float, 3> maps, Array<const float, 1> ahead,
                       Array<const float, 2> back, float max_landing_error, float max_miss,
                       float least_step, float unknown, Array<float, 3> carried,
                       Array<Flag, 2> landed, Array<float, 2> flow) {
  const int height = int(maps.shape[1]), width = int(maps.shape[2]);
  const Index size = Index(height) * width;
  require(maps.shape[0] >= 2 && height >= 2 && width >= 2, "the array of maps is too small");
  ahead.expect({4});
  back.expect({3, 4});
  carried.expect(maps.shape);
  landed.expect({height, width});
  flow.expect(landed.shape);

  const float* log_depth = maps.data;
  Scratch<float> moved(2 * size);  // log depth and σ along the new optical axis
  for (int y = 0; y < height; ++y) {
    const float slope = ahead(0), offset = ahead(1) * (float(2 * y + 1) / height - 1) + ahead(2),
                shift = ahead(3);
    const float* in = &maps(0, y);
    float* out = moved + y * width;
    FOR_SIMD (int x = 0; x < width; ++x) {
      const float u = float(2 * x + 1) * (1.0f / width) - 1;
      const float depth = larger((slope * u + offset) * fast_exp(in[x]) + shift, 1e-3f);
      out[x] = fast_log(depth);
      out[x + size] = smaller(std::fabs(depth - shift) * in[x + size] / depth, unknown);
    }
  }

  memory::Places places(height, width);
  Scratch<float> rows(4 * width);
  float *guess = rows, *found = guess + width, *miss = found + width, *step = miss + width;
  float p[12];
  std::copy_n(back.data, 12, p);
  for (int y = 0; y < height; ++y) {
    const float v = float(2 * y + 1) / height - 1;
    const auto place = [&](int x, float inverse_depth) {
      const float u = float(2 * x + 1) * (1.0f / width) - 1;
      const auto along = [&](int i) {
        return p[i] * u + (p[i + 1] * v + p[i + 2]) + p[i + 3] * inverse_depth;
      };
      const float gain = 1 / larger(along(8), 1e-6f);
      return std::pair(along(0) * gain, along(4) * gain);
    };
    const auto look_up = [&](const float* map, auto inverse_depth, float* out) {
      float *us = places.u, *vs = places.v;
      FOR_SIMD (int x = 0; x < width; ++x) {
        const auto [across, down] = place(x, inverse_depth(x));
        us[x] = across, vs[x] = down;
      }
      places.locate();
      places.sample(map, out);
    };
    const auto guessed = [&](int x) { return fast_exp(-guess[x]); };
    look_up(log_depth, [](int) { return 0.0f; }, guess);
    look_up(moved, guessed, found);
    FOR_SIMD (int x = 0; x < width; ++x) step[x] = miss[x] = found[x] - guess[x];
    for (int round = 0; round < 2; ++round) {
      FOR_SIMD (int x = 0; x < width; ++x) guess[x] += step[x];
      look_up(moved, guessed, found);
      FOR_SIMD (int x = 0; x < width; ++x) {
        const float now = found[x] - guess[x];
        step[x] = now * larger(smaller(step[x] / (miss[x] - now), 1.0f), least_step);
        miss[x] = now;
      }
    }

    std::copy_n(found, width, &carried(0, y));
    for (Index map = 1; map < maps.shape[0]; ++map)
      places.sample(map == 1 ? moved + size : &maps(map), &carried(map, y));
    const float *us = places.u, *vs = places.v;
    float* parallax = &flow(y);
    Flag* lands = &landed(y);
    FOR_SIMD (int x = 0; x < width; ++x) {
      const auto pixels_to = [&](std::pair<float, float> other) {
        return std::fabs(other.first - us[x]) * (0.5f * width) +
               std::fabs(other.second - vs[x]) * (0.5f * height);
      };
      const bool settled = pixels_to(place(x, fast_exp(-found[x]))) < max_landing_error;
      const bool in_view = (std::fabs(us[x]) <= 1) & (std::fabs(vs[x]) <= 1);
      lands[x] = Flag((settled | (std::fabs(miss[x]) < max_miss)) & in_view);
      parallax[x] = pixels_to(place(x, 0));
    }
  }
}

// The σ and, if there is a sixth map, the floor of `_checked`. They replace those maps.
inline void widen_recalled(Array<const Flag, 2> landed, Array<const Flag, 2> suspect,
                           Array<const Flag, 2> certain, float by_time, float by_travel,
                           float suspect_stddev, float unknown, Array<float, 3> maps) {
  maps.expect({larger<Index>(maps.shape[0], 2), landed.shape[0], landed.shape[1]});
  suspect.expect(landed.shape);
  certain.expect(landed.shape);
  const Index size = landed.size();
  float* stddev = &maps(1);
  FOR_SIMD (Index i = 0; i < size; ++i) {
    const float lost = float(certain.data[i] | (landed.data[i] ^ 1));
    const float variance = by_time + squared(stddev[i]) + by_travel * fast_exp(-maps.data[i]) +
                           float(suspect.data[i]) * squared(suspect_stddev) +
                           lost * squared(unknown);
    stddev[i] = smaller(std::sqrt(variance), unknown);
  }
  if (maps.shape[0] < 6) return;
  float* floor = &maps(5);
  FOR_SIMD (Index i = 0; i < size; ++i)
    floor[i] = (landed.data[i] ^ 1) | (suspect.data[i] & (floor[i] > 0.5f)) ? NAN : floor[i];
}
