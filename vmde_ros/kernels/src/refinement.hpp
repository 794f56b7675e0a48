// `Refinement` of networks/multi_view.py.
#pragma once

#include "parallax.hpp"

namespace refinement {

using namespace parallax;
constexpr int kFine = 16, kDetails = 3 * kPriors + 2, kHidden = 32;
constexpr int kFeatures = kPriors + kFine + kHidden;

// One output of a layer.
template <int kInputs>
INLINE Floats mixed(const float* weights, const Floats* inputs, Floats sum) {
  FOR_UNROLLED (int i = 0; i < kInputs; ++i) sum += weights[i] * inputs[i];
  return sum;
}

template <class Function>
INLINE Floats each_lane(Floats values, Function function) {
  float lanes[kLanes];
  store(lanes, values);
  FOR_SIMD (int i = 0; i < kLanes; ++i) lanes[i] = function(lanes[i]);
  return load(lanes);
}

}  // namespace refinement

// `features` holds, for each cell, what `context` and the first layer of `uncertainty` make of the
// U-Net's output. The other layers have their bias as the last column, but for `summary`, which is
// the rest of that first layer. `planes` is the knee, the step and the farthest inverse depth.
// Gives the log depth and σ. Each lane works on one cell.
inline void refine_pixels(Array<const float, 3> features, Array<const float, 3> matched,
                          Array<const float, 2> spread, Array<const float, 3> priors,
                          Array<const float, 2> detail, Array<const float, 2> choice,
                          Array<const float, 2> summary, Array<const float, 2> last,
                          Array<const float, 1> planes, Array<float, 3> result) {
  using namespace refinement;
  const Index rows = spread.shape[0], columns = spread.shape[1], cells = rows * columns;
  features.expect({rows, columns, kFeatures});
  matched.expect({4, rows, columns});
  priors.expect({kPriorMaps, 2 * rows, 2 * columns});
  detail.expect({kFine, kDetails + 1});
  choice.expect({kPriors + 1, kFine + 1});
  summary.expect({kHidden, 2});
  last.expect({4, kHidden + 1});
  planes.expect({3});
  result.expect({2, 2 * rows, 2 * columns});
  const float knee = planes(0), step = planes(1), farthest = planes(2);
  const Floats zero = {};
  const auto exponential = [](Floats values) { return each_lane(values, fast_exp); };
  for (Index first = 0; first < cells; first += kLanes) {
    Index cell[kLanes], corner[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      cell[lane] = smaller(first + lane, cells - 1);
      corner[lane] = 2 * cell[lane] + cell[lane] / columns * 2 * columns;
    }
    const auto gathered = [](const float* from, const Index* places, Index pitch = 1) {
      Floats values;
      FOR_UNROLLED (int lane = 0; lane < kLanes; ++lane) values[lane] = from[places[lane] * pitch];
      return values;
    };
    Floats own[kFeatures], log_depth[4], logit[4], sums[2] = {gathered(spread.data, cell), zero};
    for (int i = 0; i < kFeatures; ++i) own[i] = gathered(features.data + i, cell, kFeatures);

    for (int pixel = 0; pixel < 4; ++pixel) {
      const Floats plane = gathered(&matched(pixel), cell);
      Floats details[kDetails], offsets[kPriors], known[kPriors], hidden[kFine];
      for (int map = kPriors; map < kPriorMaps; ++map)
        details[kPriors + map] = gathered(&priors(map, pixel / 2, pixel % 2), corner);
      details[kDetails - 1] = sums[0];
      for (int map = 0; map < kPriors; ++map) {
        known[map] = details[2 * kPriors + map] > 0 ? zero + 1 : zero;
        const Floats prior = gathered(&priors(map, pixel / 2, pixel % 2), corner);
        offsets[map] = (prior + 2 * own[map] - plane) * known[map];
        const Floats size = larger(offsets[map], -offsets[map]);
        details[map] = 2 * offsets[map] / (size + 1),
        details[kPriors + map] = 2 * size / (size + 1);
      }
      for (int i = 0; i < kFine; ++i)
        hidden[i] = larger(
            zero, mixed<kDetails>(&detail(i), details, own[kPriors + i] + detail(i, kDetails)));
      const auto chosen = [&](int i) {
        return mixed<kFine>(&choice(i), hidden, zero + choice(i, kFine));
      };
      Floats pull = zero, mass = zero + 1;
      for (int map = 0; map < kPriors; ++map) {
        const Floats odds = exponential(smaller(chosen(map), zero + 10)) * known[map];
        pull += odds * offsets[map], mass += odds;
      }
      const Floats inverse_depth = knee * exponential(step * (plane + pull / mass - 1)) - knee;
      log_depth[pixel] = -each_lane(larger(inverse_depth, zero + farthest), fast_log);
      logit[pixel] = chosen(kPriors), sums[1] += log_depth[pixel] / 4;
    }

    Floats* hidden = own + kPriors + kFine;
    for (int i = 0; i < kHidden; ++i)
      hidden[i] = larger(zero, mixed<2>(&summary(i), sums, hidden[i]));
    for (int pixel = 0; pixel < 4; ++pixel) {
      const Floats sum = mixed<kHidden>(&last(pixel), hidden, logit[pixel] + last(pixel, kHidden));
      const Floats stddev = 0.005f + 3 / (1 + exponential(4 - sum - sums[0]));
      for (int lane = 0; lane < kLanes; ++lane) {
        (&result(0, pixel / 2, pixel % 2))[corner[lane]] = log_depth[pixel][lane];
        (&result(1, pixel / 2, pixel % 2))[corner[lane]] = stddev[lane];
      }
    }
  }
}
