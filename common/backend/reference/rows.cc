#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "common/backend/reference/reference_backend.h"

namespace plexus {
namespace {

double Apply(Activation activation, double x) {
  switch (activation) {
    case Activation::kNone:
      return x;
    case Activation::kGelu:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::kRelu:
      return std::max(x, 0.0);
    case Activation::kTanh:
      return std::tanh(x);
  }
  return x;
}

// Sets each y[row][col] to value(row, col).
template <typename Function>
void Fill(TensorView y, Function value) {
  for (int64_t row = 0; row < y.rows(); ++row) {
    for (int64_t col = 0; col < y.cols(); ++col) y.row(row)[col] = value(row, col);
  }
}

double Mean(ConstView x, int64_t row) {
  return std::accumulate(x.row(row), x.row(row) + x.cols(), 0.0) / x.cols();
}

// The mean of (x - centre)^2.
double MeanSquare(ConstView x, int64_t row, double centre = 0) {
  double sum = 0;
  for (int64_t i = 0; i < x.cols(); ++i) sum += std::pow(x.row(row)[i] - centre, 2);
  return sum / x.cols();
}

// The norm of each row, [rows * cols].
std::vector<double> Normalized(ConstView x, const Norm& norm, bool centre) {
  std::vector<double> result;
  for (int64_t row = 0; row < x.rows(); ++row) {
    std::vector<double> values(x.row(row), x.row(row) + x.cols());
    for (double& value : values) value = std::clamp<double>(value, -norm.clip, norm.clip);
    const double mean = std::reduce(values.begin(), values.end()) / x.cols();
    for (double& value : values) value -= centre ? mean : 0;
    const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    const double rms = std::sqrt(squares / x.cols() + norm.epsilon);
    for (int64_t i = 0; i < x.cols(); ++i) {
      const double weight = norm.weight.empty() ? 1 : norm.weight.data()[i];
      result.push_back(Apply(norm.activation, values[i] / rms * weight));
    }
  }
  return result;
}

}  // namespace

void ReferenceBackend::RmsNorm(ConstView x, const Norm& norm, TensorView y) {
  const std::vector<double> normed = Normalized(x, norm, /*centre=*/false);
  Fill(y, [&](int64_t row, int64_t col) { return normed[row * y.cols() + col]; });
}

void ReferenceBackend::AddRmsNorm(ConstView x, const Norm& norm, TensorView y) {
  const std::vector<double> normed = Normalized(x, norm, /*centre=*/false);
  Fill(y, [&](int64_t row, int64_t col) { return y.row(row)[col] + normed[row * y.cols() + col]; });
}

void ReferenceBackend::LayerNorm(ConstView x, const Norm& norm, TensorView y) {
  const std::vector<double> normed = Normalized(x, norm, /*centre=*/true);
  Fill(y, [&](int64_t row, int64_t col) { return normed[row * y.cols() + col]; });
}

void ReferenceBackend::CumulativeNorm(ConstView x, const Norm& norm, TensorView y) {
  double means = 0;
  double variances = 0;
  for (int64_t row = 0; row < x.rows(); ++row) {
    means += Mean(x, row);
    const double mean = means / (row + 1);
    variances += MeanSquare(x, row, mean);
    const double deviation = std::sqrt(variances / (row + 1) + norm.epsilon);
    Fill(y.Rows(row, 1), [&](int64_t /*row*/, int64_t col) {
      const double weight = norm.weight.data()[col % norm.weight.cols()];
      return Apply(norm.activation, (x.row(row)[col] - mean) / deviation * weight);
    });
  }
}

void ReferenceBackend::MatchMagnitude(ConstView target, float floor, TensorView x) {
  for (int64_t row = 0; row < x.rows(); ++row) {
    const double own = std::max<double>(MeanSquare(x, row), floor);
    Scale(std::sqrt(MeanSquare(target, row) / own), x.Rows(row, 1));
  }
}

void ReferenceBackend::SparseGate(float deviations, Activation activation, ConstView multiplier,
                                  TensorView x) {
  for (int64_t row = 0; row < x.rows(); ++row) {
    const double mean = Mean(x, row);
    const double cutoff = mean + deviations * std::sqrt(MeanSquare(x, row, mean));
    Fill(x.Rows(row, 1), [&](int64_t /*row*/, int64_t col) {
      return Apply(activation, std::max(x.row(row)[col] - cutoff, 0.0)) * multiplier.row(row)[col];
    });
  }
}

void ReferenceBackend::PredictPlanes(ConstView x, ConstView coefficients, TensorView y) {
  const int64_t planes = std::lround(std::sqrt(coefficients.cols()));
  const int64_t hidden = x.cols() / planes;
  for (int64_t row = 0; row < x.rows(); ++row) {
    const std::vector<double> old(x.row(row), x.row(row) + x.cols());
    Fill(y.Rows(row, 1), [&](int64_t /*row*/, int64_t col) {
      double sum = old[col];
      for (int64_t i = 0; i < planes; ++i) {
        sum += coefficients.row(row)[col / hidden * planes + i] * old[i * hidden + col % hidden];
      }
      return sum;
    });
  }
}

void ReferenceBackend::CorrectPlanes(ConstView activated, ConstView coefficients, int active,
                                     TensorView x) {
  const int64_t hidden = activated.cols();
  for (int64_t row = 0; row < x.rows(); ++row) {
    const std::vector<double> old(x.row(row), x.row(row) + x.cols());
    Fill(x.Rows(row, 1), [&](int64_t /*row*/, int64_t col) {
      const double innovation =
          activated.row(row)[col % hidden] - old[active * hidden + col % hidden];
      return old[col] + innovation * (1.0 + coefficients.row(row)[col / hidden]);
    });
  }
}

void ReferenceBackend::ScaleColumns(ConstView x, ConstView factors, TensorView y) {
  Fill(y, [&](int64_t row, int64_t col) { return x.row(row)[col] * factors.data()[col]; });
}

void ReferenceBackend::Scale(float factor, TensorView x) {
  Fill(x, [&](int64_t row, int64_t col) { return x.row(row)[col] * factor; });
}

void ReferenceBackend::AddScaled(ConstView x, float factor, TensorView y) {
  Fill(y, [&](int64_t row, int64_t col) {
    return y.row(row)[col] + double{factor} * x.row(row)[col];
  });
}

void ReferenceBackend::Activate(Activation activation, TensorView x) {
  Fill(x, [&](int64_t row, int64_t col) { return Apply(activation, x.row(row)[col]); });
}

void ReferenceBackend::SoftCap(float cap, TensorView x) {
  Fill(x, [&](int64_t row, int64_t col) { return cap * std::tanh(double{x.row(row)[col]} / cap); });
}

void ReferenceBackend::Rope(ConstView table, int run, TensorView x) {
  const int64_t half = run / 2;
  for (int64_t row = 0; row < x.rows(); ++row) {
    for (int64_t start = 0; start < x.cols(); start += run) {
      float* head = x.row(row) + start;
      const float* turns = table.row(row) + start % table.cols();
      for (int64_t i = 0; i < half; ++i) {
        const double cos = turns[i];
        const double sin = turns[half + i];
        const double first = head[i];
        const double second = head[half + i];
        head[i] = first * cos - second * sin;
        head[half + i] = second * cos + first * sin;
      }
    }
  }
}

}  // namespace plexus
