// Operands on the host, which every back end under test gets a copy of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "common/tensor/dtype.h"
#include "gtest/gtest.h"

namespace plexus {

// The largest relative error of one rounding to FP32.
inline constexpr double kRounding = 0x1p-24;

using EachValue = std::function<double(int64_t row, int64_t col)>;

struct Array {
  static Array Of(int64_t rows, int64_t cols, const EachValue& value);
  static Array Filled(int64_t rows, int64_t cols, float value);

  float& operator()(int64_t row, int64_t col) { return values[row * cols + col]; }
  float operator()(int64_t row, int64_t col) const { return values[row * cols + col]; }

  Array Rows(int64_t first, int64_t count) const;
  // The largest magnitude among `count` values of a row.
  double Largest(int64_t row, int64_t first, int64_t count) const;
  double Largest() const { return Largest(0, 0, rows * cols); }
  // The nearest values that `type` has.
  Array RoundedTo(DType type) const;

  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<float> values;
};

// A matrix as a file would store it, and the values that this stands for.
struct Weights {
  static Weights Nearest(DType type, const Array& values);

  DType type;
  std::vector<std::byte> stored;
  Array values;
};

// A seeded source of operands.
class Random {
 public:
  double Number(double low, double high);
  int Integer(int low, int high);  // Both included.
  Array Uniform(int64_t rows, int64_t cols, double magnitude = 1);
  // Quantised weights take every code, and scales that are negative or subnormal.
  Weights AnyWeights(DType type, int64_t rows, int64_t cols);

 private:
  std::mt19937 bits_{1};
};

// Whether each value is within its tolerance. NaN is near only NaN, and an infinity only itself.
testing::AssertionResult IsNear(const Array& actual, const Array& expected,
                                const EachValue& tolerance);

testing::AssertionResult HasSameBits(const Array& actual, const Array& expected);

}  // namespace plexus
