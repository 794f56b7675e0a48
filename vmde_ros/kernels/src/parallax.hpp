// The cost volume, and the arithmetic around the parallax network's layers.
#pragma once

#include <algorithm>

#include "simd.hpp"

namespace parallax {

constexpr int kPlanes = 32, kMargin = 3;
constexpr int kSources = 3, kPriors = 2, kTrusts = kSources + kPriors;
constexpr int kPriorMaps = 2 * kPriors + 1, kAround = 5;
using Four = float __attribute__((vector_size(16)));

INLINE Four pair_sums(Four a, Four b) {
  return Four{a[0], a[2], b[0], b[2]} + Four{a[1], a[3], b[1], b[3]};
}

// Bilinear weights along one axis, which are 0 outside the picture.
struct Taps {
  int first[kPlanes];
  float before[kPlanes], after[kPlanes];

  INLINE void set(int plane, float grid, float size) {
    const float at = clamped((grid + 1) * size / 2 - 0.5f, -1.0f, size), whole = std::floor(at);
    first[plane] = int(whole);
    before[plane] = (whole >= 0) & (whole < size) ? 1 - (at - whole) : 0;
    after[plane] = whole + 1 < size ? at - whole : 0;
  }
};

}  // namespace parallax

// As in depth/cost_volume.py, with the result as (rows, columns, sources, planes).
inline void matching_costs(Array<const float, 2> view, Array<const float, 3> sources,
                           Array<const float, 3> projections, Array<const float, 1> inverse_depths,
                           Array<float, 4> costs) {
  using namespace parallax;
  const auto [count, height, width] = sources.shape;
  const Index rows = height / 4, columns = width / 4;
  const int pitch = int(width) + 2 * kMargin;
  view.expect({2 * rows, 2 * columns});
  projections.expect({count, 3, 4});
  inverse_depths.expect({kPlanes});
  costs.expect({rows, columns, count, kPlanes});
  Scratch<float> padded((height + 2 * kMargin) * pitch);
  std::fill_n(&padded[0], (height + 2 * kMargin) * pitch, 0.0f);
  float* origin = padded + kMargin * pitch + kMargin;
  for (Index source = 0; source < count; ++source) {
    for (Index y = 0; y < height; ++y) std::copy_n(&sources(source, y), width, origin + y * pitch);
    const float* p = &projections(source);
    for (Index row = 0; row < rows; ++row)
      for (Index column = 0; column < columns; ++column) {
        const float u = float(2 * column + 1) / columns - 1, v = float(2 * row + 1) / rows - 1;
        const float x = p[0] * u + p[1] * v + p[2], y = p[4] * u + p[5] * v + p[6],
                    z = p[8] * u + p[9] * v + p[10];
        Taps across, down;
        FOR_SIMD (int plane = 0; plane < kPlanes; ++plane) {
          const float rho = inverse_depths.data[plane], gain = 1 / larger(z + p[11] * rho, 1e-3f);
          across.set(plane, (x + p[3] * rho) * gain, float(sources.shape[2]));
          down.set(plane, (y + p[7] * rho) * gain, float(sources.shape[1]));
        }
        const float *upper = &view(2 * row, 2 * column), *lower = upper + 2 * columns;
        const Four wanted = {upper[0], upper[1], lower[0], lower[1]};
        for (int first = 0; first < kPlanes; first += 4) {
          Four misses[4];
          FOR_UNROLLED (int i = 0, plane = first; i < 4; ++i, ++plane) {
            // The four places lie two pixels apart, so their taps fill a patch of 4 x 4.
            const float* patch =
                origin + ((down.first[plane] - 1) * pitch + across.first[plane] - 1);
            const float a = down.before[plane], b = down.after[plane];
            const Four weights = {across.before[plane], across.after[plane], across.before[plane],
                                  across.after[plane]};
            const Four top = a * load<Four>(patch) + b * load<Four>(patch + pitch);
            const Four bottom =
                a * load<Four>(patch + 2 * pitch) + b * load<Four>(patch + 3 * pitch);
            const Four miss = pair_sums(top * weights, bottom * weights) - wanted;
            misses[i] = larger(miss, -miss);
          }
          const Four sums =
              pair_sums(pair_sums(misses[0], misses[1]), pair_sums(misses[2], misses[3]));
          store(&costs(row, column, source, first), smaller(sums * (1.0f / 12), Four{1, 1, 1, 1}));
        }
      }
  }
}

// `ParallaxNetwork.inputs` side by side, and `cell_priors`. `seen` is the picture's features, and
// `recall` that layer's weights as (prior map, pixel of a cell), then its bias, in rows of 16.
inline void parallax_inputs(Array<const float, 3> costs, Array<const float, 3> hints,
                            Array<const float, 3> seen, Array<const float, 3> priors,
                            Array<const float, 2> recall, Array<float, 3> inputs,
                            Array<float, 3> of_cells) {
  using namespace parallax;
  constexpr int kCosts = kSources * kPlanes, kWidth = 16;
  const Index rows = inputs.shape[0], columns = inputs.shape[1];
  const Index recalled =
      inputs.shape[2] - kCosts - hints.shape[0] - seen.shape[2] - kPriors * kAround;
  require(recalled >= 0 && recalled <= kWidth, "the array of inputs has the wrong width");
  costs.expect({rows, columns, kCosts});
  hints.expect({hints.shape[0], rows, columns});
  seen.expect({rows, columns, seen.shape[2]});
  priors.expect({kPriorMaps, 2 * rows, 2 * columns});
  recall.expect({4 * kPriorMaps + 1, kWidth});
  of_cells.expect({2 * kPriors, rows, columns});
  for (Index y = 0; y < rows; ++y)
    for (Index x = 0; x < columns; ++x) {
      const auto prior = [&](int map, int pixel) {
        return priors(map, 2 * y + pixel / 2, 2 * x + pixel % 2);
      };
      const float* cost = &costs(y, x);
      float *centred = &inputs(y, x), *out = centred + kCosts;
      FOR_SIMD (int i = 0; i < kCosts; ++i) centred[i] = 4 * cost[i] - 1;
      for (Index i = 0; i < hints.shape[0]; ++i) *out++ = hints(i, y, x);
      out = std::copy_n(&seen(y, x), seen.shape[2], out);

      Floats sums[kWidth / kLanes];
      std::memcpy(sums, &recall(4 * kPriorMaps), sizeof sums);
      FOR_UNROLLED (int map = 0; map < kPriorMaps; ++map)
        FOR_UNROLLED (int pixel = 0; pixel < 4; ++pixel) {
          float value = prior(map, pixel);
          if (map < kPriors) value = (value - kPlanes / 2) * (prior(kPriors + map, pixel) > 0) / 8;
          FOR_UNROLLED (int v = 0; v < kWidth / kLanes; ++v)
            sums[v] += value * load(&recall(4 * map + pixel, v * kLanes));
        }
      for (Floats& sum : sums) sum = larger(sum, Floats{});
      std::memcpy(out, sums, recalled * sizeof(float));
      out += recalled;

      for (int map = 0; map < kPriors; ++map) {
        float plane = 0, known = 1, found[kAround + 1] = {};
        for (int pixel = 0; pixel < 4; ++pixel)
          plane += prior(map, pixel) / 4, known *= prior(kPriors + map, pixel) > 0;
        of_cells(map, y, x) = plane, of_cells(kPriors + map, y, x) = known;
        const int whole = int(clamped<float>(plane, -kPlanes, kPlanes));
        for (int i = 0; i <= kAround; ++i)
          for (int source = 0; source < kSources; ++source)
            found[i] +=
                centred[source * kPlanes + clamped(whole + i - kAround / 2, 0, kPlanes - 1)];
        for (int i = 0; i < kAround; ++i)
          *out++ = known * (found[i] + (plane - std::floor(plane)) * (found[i + 1] - found[i]));
      }
    }
}

// As in networks/multi_view.py. For each cell, `heads` holds the planes' scores, the trust in
// the sources and the priors and 4 x 9 weights of neighbours, and `inputs` begins with the
// centred costs. `priors` is from `cell_priors`.
// Gives the plane of each cell's four pixels, and the log of the spread of its planes.
inline void choose_planes(Array<const float, 3> heads, Array<const float, 3> inputs,
                          Array<const float, 3> priors, float prior_width, Array<float, 3> fine,
                          Array<float, 2> spread) {
  using namespace parallax;
  const auto [rows, columns] = spread.shape;
  heads.expect({rows, columns, kPlanes + kTrusts + 36});
  inputs.expect({rows, columns, larger<Index>(inputs.shape[2], kSources * kPlanes)});
  priors.expect({2 * kPriors, rows, columns});
  fine.expect({4, rows, columns});
  Scratch<float> planes(rows * columns), trust(kTrusts * columns);
  for (Index y = 0; y < rows; ++y) {
    for (Index x = 0; x < columns; ++x)
      std::copy_n(&heads(y, x, kPlanes), kTrusts, trust + kTrusts * x);
    FOR_SIMD (Index i = 0; i < kTrusts * spread.shape[1]; ++i)
      trust[i] = larger(trust[i], 0.0f) + fast_log(1 + fast_exp(-std::fabs(trust[i])));
    for (Index x = 0; x < columns; ++x) {
      const float *costs = &inputs(y, x), *trusts = trust + kTrusts * x;
      float scores[kPlanes];
      std::copy_n(&heads(y, x), kPlanes, scores);
      for (int source = 0; source < kSources; ++source)
        FOR_SIMD (int i = 0; i < kPlanes; ++i)
          scores[i] -= trusts[source] * costs[source * kPlanes + i];
      for (int prior = 0; prior < kPriors; ++prior) {
        const float at = priors(prior, y, x), width = prior_width * prior_width,
                    most = 4 * width * trusts[kSources + prior] * priors(kPriors + prior, y, x);
        FOR_SIMD (int i = 0; i < kPlanes; ++i)
          scores[i] += most / (width + (float(i) - at) * (float(i) - at));
      }
      Floats highest = load(scores), mass = {}, first = {}, second = {}, plane;
      for (int i = kLanes; i < kPlanes; i += kLanes) highest = larger(highest, load(scores + i));
      const float top = lane_max(highest);
      FOR_SIMD (int i = 0; i < kPlanes; ++i) scores[i] = fast_exp(scores[i] - top);
      for (int lane = 0; lane < kLanes; ++lane) plane[lane] = float(lane);
      for (int i = 0; i < kPlanes; i += kLanes, plane += float(kLanes)) {
        const Floats chance = load(scores + i);
        mass += chance, first += chance * plane, second += chance * plane * plane;
      }
      const float gain = 1 / lane_sum(mass), mean = lane_sum(first) * gain;
      planes[y * columns + x] = mean;
      spread(y, x) = lane_sum(second) * gain - mean * mean;
    }
  }
  FOR_SIMD (Index i = 0; i < spread.size(); ++i)
    spread.data[i] = fast_log(larger(spread.data[i], 0.01f)) / 2;

  // With the cells of a row side by side, so that each lane works on one of them.
  Scratch<float> logits(36 * columns), around(3 * (columns + 2));
  const Index width = columns;
  for (Index y = 0; y < rows; ++y) {
    for (Index x = 0; x < width; ++x)
      for (int i = 0; i < 36; ++i) logits[i * width + x] = heads(y, x, kPlanes + kTrusts + i);
    for (Index i = 0; i < 3; ++i)
      for (Index x = -1; x <= width; ++x)
        around[i * (width + 2) + x + 1] = planes[clamped<Index>(y + i - 1, 0, rows - 1) * width +
                                                 clamped<Index>(x, 0, width - 1)];
    for (int pixel = 0; pixel < 4; ++pixel) {
      const float *own = logits + 9 * pixel * width, *near = around;
      float* out = &fine(pixel, y);
      FOR_SIMD (Index x = 0; x < width; ++x) {
        float top = own[x], mass = 0, sum = 0;
        FOR_UNROLLED (int i = 1; i < 9; ++i) top = larger(top, own[i * width + x]);
        FOR_UNROLLED (int i = 0; i < 9; ++i) {
          const float weight = fast_exp(own[i * width + x] - top);
          mass += weight, sum += weight * near[i / 3 * (width + 2) + i % 3 + x];
        }
        out[x] = sum / mass;
      }
    }
  }
}
