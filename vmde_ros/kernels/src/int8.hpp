// Linear layers and convolutions in 8-bit integers. kernels/int8.py lays the weights out.
#pragma once

#include <algorithm>

#include "byte_products.hpp"
#include "helper.hpp"

namespace int8 {

constexpr int kRowsInCache = 60;

using Weights = Array<const int8_t, 4>;  // (blocks, kernel rows, inputs / 4, 16 outputs x 4 inputs)
using Columns = Array<const float, 2>;   // for each output: step, sum of its weights, bias

// A value is step * (its byte - zero).
struct Scale {
  float step, zero;

  // Spans the values and 0. If one is not finite, so is every result.
  static Scale of(const float* values, Index count) {
    Floats low[2] = {}, high[2] = {}, poison[2] = {};
    Index i = 0;
    for (; i + 2 * kLanes <= count; i += 2 * kLanes)
      FOR_UNROLLED (int half = 0; half < 2; ++half) {
        const Floats value = load(values + i + half * kLanes);
        low[half] = smaller(low[half], value), high[half] = larger(high[half], value);
        poison[half] += value * 0;
      }
    float least = -lane_max(-smaller(low[0], low[1])), most = lane_max(larger(high[0], high[1]));
    float bad = lane_sum(poison[0] + poison[1]);
    for (; i < count; ++i)
      least = smaller(least, values[i]), most = larger(most, values[i]), bad += values[i] * 0;
    const float step = larger((most - least) / 255, 1e-20f);
    return {step + bad, std::floor(clamped(0.5f - least / step, 0.0f, 255.0f))};
  }

  void quantise(const float* values, Index count, uint8_t* bytes) const {
    const float gain = 1 / step, offset = zero + 0.5f;
    FOR_SIMD (Index i = 0; i < count; ++i)
      bytes[i] = uint8_t(int(clamped(values[i] * gain + offset, 0.0f, 255.0f)) + kLowest);
  }
};

// What becomes of a layer's output: it may be added to what `result` holds, and then rectified.
struct Ending {
  bool adds, rectifies;
};

struct Row {
  const uint8_t* bytes;
  Scale scale;
};

// Up to kRowsInCache rows of the result. A row's inputs lie in segments, `pitch` bytes apart.
inline void multiply(const Row* rows, Index count, Index pitch, Weights weights, Columns columns,
                     Ending ending, float* result, Index outputs) {
  const Floats lowest = Floats{} + (ending.rectifies ? 0.0f : -INFINITY);
  for (Index block = 0; block < weights.shape[0]; ++block) {
    const Index first = block * kOutputs, width = smaller<Index>(kOutputs, outputs - first);
    for (Index top = 0; top < count; top += kRows) {
      const uint8_t* inputs[kRows];
      FOR_UNROLLED (int row = 0; row < kRows; ++row)
        inputs[row] = rows[smaller(top + row, count - 1)].bytes;
      Ints whole[kRows][kVectors];
      accumulate(inputs, pitch, &weights(block), weights.shape[1], 4 * weights.shape[2], whole);
      const float *steps = &columns(0, first), *totals = &columns(1, first),
                  *biases = &columns(2, first);
      FOR_UNROLLED (int row = 0; row < kRows; ++row) {
        if (top + row >= count) break;
        const Scale scale = rows[top + row].scale;
        float partial[kOutputs], *place = result + (top + row) * outputs + first;
        float* whole_block = width == kOutputs ? place : partial;
        if (width < kOutputs && ending.adds) std::copy_n(place, width, partial);
        FOR_UNROLLED (int v = 0, o = 0; v < kVectors; ++v, o += kLanes) {
          const Floats sum = __builtin_convertvector(whole[row][v], Floats) -
                             (scale.zero + kLowest) * load(totals + o);
          Floats value = sum * scale.step * load(steps + o) + load(biases + o);
          if (ending.adds) value += load(whole_block + o);
          store(whole_block + o, larger(lowest, value));
        }
        if (width < kOutputs) std::copy_n(partial, width, place);
      }
    }
  }
}

// Gives `body` each batch's first row and size. They are about equal, so two threads end together.
template <class Body>
void in_batches(Index rows, Body body) {
  const Index batches = rounded_up(rows, kRowsInCache) / kRowsInCache;
  const Index groups = rounded_up(rows, kRows) / kRows;
  in_parts(batches, [&](Index batch) {
    const Index top = batch * groups / batches * kRows;
    body(top, smaller((batch + 1) * groups / batches * kRows, rows) - top);
  });
}

inline void expect_layout(Weights weights, Columns columns, Index segments, Index inputs,
                          Index outputs) {
  weights.expect(
      {rounded_up(outputs, kOutputs) / kOutputs, segments, rounded_up(inputs, kChain) / 4, 64});
  columns.expect({3, rounded_up(outputs, kOutputs)});
}

}  // namespace int8

// Each row has its own scale.
inline void int8_linear(Array<const float, 2> input, int8::Weights weights, int8::Columns columns,
                        bool adds, Array<float, 2> result) {
  using namespace int8;
  const Index count = input.shape[0], inputs = input.shape[1];
  result.expect({count, result.shape[1]});
  expect_layout(weights, columns, 1, inputs, result.shape[1]);
  in_batches(count, [&](Index top, Index taken) {
    Scratch<uint8_t> bytes(taken * inputs + kChain);  // what lies beyond a row has no weight
    Row rows[kRowsInCache];
    for (Index row = 0; row < taken; ++row) {
      rows[row] = {bytes + row * inputs, Scale::of(&input(top + row), inputs)};
      rows[row].scale.quantise(&input(top + row), inputs, bytes + row * inputs);
    }
    multiply(rows, taken, 0, weights, columns, {adds, false}, &result(top), result.shape[1]);
  });
}

// Channels last, with a square kernel and one scale for the whole input, which may be the result.
inline void int8_convolution(Array<const float, 3> input, int8::Weights weights,
                             int8::Columns columns, Index stride, Index padding, bool adds,
                             bool rectifies, Array<float, 3> result) {
  using namespace int8;
  const Index height = input.shape[0], width = input.shape[1], channels = input.shape[2];
  const Index side = weights.shape[1], outputs = result.shape[2];
  require(stride > 0 && padding >= 0 && smaller(height, width) + 2 * padding >= side,
          "the kernel does not fit");
  result.expect({(height + 2 * padding - side) / stride + 1,
                 (width + 2 * padding - side) / stride + 1, outputs});
  expect_layout(weights, columns, side, side * channels, outputs);

  const Scale scale = Scale::of(input.data, input.size());
  const Index pitch = (width + 2 * padding) * channels,
              size = (height + 2 * padding) * pitch + kChain;
  Scratch<uint8_t> bytes(size);
  std::memset(bytes, int(scale.zero) + kLowest, size);
  for (Index y = 0; y < height; ++y)
    scale.quantise(&input(y), width * channels, bytes + (y + padding) * pitch + padding * channels);

  in_batches(result.shape[0] * result.shape[1], [&](Index top, Index taken) {
    Row rows[kRowsInCache];
    for (Index row = 0, x = top % result.shape[1], y = top / result.shape[1]; row < taken; ++row) {
      rows[row] = {bytes + stride * (y * pitch + x * channels), scale};
      if (++x == result.shape[1]) x = 0, ++y;
    }
    multiply(rows, taken, pitch, weights, columns, {adds, rectifies}, result.data + top * outputs,
             outputs);
  });
}

// Adds to each pixel of `result` its nearest in `coarse`, as PyTorch chooses that. Channels last.
inline void add_enlarged(Array<const float, 3> coarse, Array<float, 3> result) {
  const Index height = result.shape[0], width = result.shape[1], channels = result.shape[2];
  require(coarse.size() > 0 && coarse.shape[2] == channels, "the arrays' channels differ");
  for (Index y = 0; y < height; ++y)
    for (Index x = 0; x < width; ++x) {
      const float* in = &coarse(y * coarse.shape[0] / height, x * coarse.shape[1] / width);
      float* out = &result(y, x);
      FOR_SIMD (Index i = 0; i < channels; ++i) out[i] += in[i];
    }
}
