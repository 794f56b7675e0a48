// As depth/error_model.py and depth/cues.py.
#pragma once

#include <algorithm>
#include <vector>

#include "simd.hpp"

namespace error_model {

// In the order of the fields of `ErrorModel`, followed by that module's constants.
struct Coefficients {
  float motion_gain, sunken, traffic, single_gain, single_misfit, single_scale, contradiction,
      single_weight, independence, disagreement, plane_gain, single_traffic, wide;
  float typical_stddev, caution, widest, unevenness, off_plane, ramps, beyond_floor, unknown;
};

// The maps of `Cues`, in its order.
enum Map {
  kMotion,
  kMotionStddev,
  kSingle,
  kSingleStddev,
  kOnFloor,
  kLocalRatio,
  kPlane,
  kPlaneStddev,
  kFarthest,
  kSunken,
  kMaps
};

}  // namespace error_model

// `ErrorModel.predict`, once the scale is settled. Gives log depth and its σ.
inline void predict_errors(Array<const float, 2> maps, Array<const float, 1> coefficients,
                           float motion_shift, float single_shift, float unaligned, float traffic,
                           float misfit, Array<float, 2> result) {
  using namespace error_model;
  const Index size = result.shape[1];
  maps.expect({kMaps, size});
  coefficients.expect({sizeof(Coefficients) / sizeof(float)});
  result.expect({2, size});
  const auto c = load<Coefficients>(coefficients.data);
  FOR_SIMD (Index i = 0; i < size; ++i) {
    const float* cue = maps.data + i;
    const float on_floor = cue[kOnFloor * size], upright = 1 - on_floor;
    const float motion_stddev = cue[kMotionStddev * size],
                single_stddev = cue[kSingleStddev * size];
    const float motion = cue[kMotion * size] + motion_shift,
                difference = motion - cue[kSingle * size] - single_shift;
    float by_motion =
        squared(c.motion_gain * motion_stddev) + squared(c.sunken * cue[kSunken * size] * upright);
    by_motion *= squared(1 + c.traffic * traffic * upright);
    float by_single =
        squared(c.single_gain * single_stddev) + squared(c.single_misfit * misfit) + unaligned;
    by_single *= squared(1 + c.single_traffic * traffic * upright);
    by_motion *= 1 + c.contradiction * squared(difference) / (by_motion + by_single);

    const float share = by_motion / (by_motion + by_single / c.single_weight);
    const float better = smaller(by_motion, by_single), worse = larger(by_motion, by_single);
    float log_depth = motion - share * (difference + cue[kLocalRatio * size]);
    float variance = better / (1 + c.independence * better / worse) +
                     share * (1 - share) * squared(c.disagreement * difference);

    const float off = clamped(cue[kPlane * size] - log_depth, -1.0f, 1.0f);
    const float total =
        variance + squared(c.plane_gain * cue[kPlaneStddev * size]) + squared(c.unevenness);
    // The floor keeps the product from being denormal, which is slow.
    const float fit = on_floor * exp_in_range(larger(-squared(off) / total / 2, -30.0f)) *
                      c.off_plane / std::sqrt(total);
    const float chance = fit / (fit + 1 + c.ramps - on_floor), pull = variance / total;
    log_depth += chance * pull * off;
    variance = variance * (1 - chance * pull) + chance * (1 - chance) * squared(pull * off) +
               chance * pull * (1 - pull) * squared(c.disagreement * off);
    variance += squared(c.beyond_floor * larger(0.0f, log_depth - cue[kFarthest * size]));

    const float unsure = 1 / (1 + squared(squared(c.typical_stddev) / variance));
    const float stddev = smaller(c.widest, std::sqrt(variance) * (1 + c.wide * unsure));
    result.data[i] = log_depth - c.caution * smaller(1.0f, variance);
    result.data[i + size] =
        smaller(motion_stddev, single_stddev) > c.unknown / 10 ? c.unknown : stddev;
  }
}

// `_compared`. Leaves `result` as it is if too few pixels are useful.
inline void compare_sources(Array<const float, 2> motion, Array<const float, 2> motion_stddev,
                            Array<const float, 2> single, Array<const float, 2> single_stddev,
                            float useful_stddev, float least_share, Array<float, 1> result) {
  for (const auto& map : {motion_stddev, single, single_stddev}) map.expect(motion.shape);
  result.expect({3});
  const auto each_sample = [&](auto visit) {
    for (Index y = 1; y < motion.shape[0]; y += 3)
      for (Index x = 1; x < motion.shape[1]; x += 3)
        visit(y, x, squared(motion_stddev(y, x)) + squared(single_stddev(y, x)));
  };
  std::vector<float> variances, ratios, stddevs;
  float samples = 0;
  each_sample([&](Index, Index, float variance) {
    ++samples;
    if (variance < squared(useful_stddev)) variances.push_back(variance);
  });
  if (variances.empty() || float(variances.size()) <= least_share * samples) return;
  const float limit = median(variances);
  each_sample([&](Index y, Index x, float variance) {
    const float ratio = single(y, x) - motion(y, x);
    if (variance <= limit && !std::isnan(ratio))
      ratios.push_back(ratio), stddevs.push_back(motion_stddev(y, x));
  });
  if (ratios.empty()) return;
  result(0) = median(ratios), result(1) = median(stddevs);
  for (float& ratio : ratios) ratio = std::fabs(ratio - result(0));
  result(2) = median(ratios);
}
