#include <algorithm>
#include <cmath>

#include "common/backend/cpu/cpu_backend.h"
#include "common/base/integers.h"

namespace plexus {
namespace {

constexpr int64_t kValuesInRun = 1 << 14;

bool SameShape(ConstView a, ConstView b) { return a.rows() == b.rows() && a.cols() == b.cols(); }

}  // namespace

void CpuBackend::ForEachRun(ConstView y, absl::FunctionRef<void(int64_t, int64_t)> work) {
  if (y.empty()) return;
  const int64_t run = DivideUp(kValuesInRun, y.cols());
  pool_.Run(DivideUp(y.rows(), run), [&](int64_t index, int /*thread*/) {
    work(index * run, std::min(run, y.rows() - index * run));
  });
}

void CpuBackend::DepthwiseConv2d(ConstView x, const ConvShape& shape, ConstView weight,
                                 TensorView y) {
  CHECK(x.rows() == int64_t{shape.height.input} * shape.width.input && y.rows() == shape.outputs());
  CHECK(x.cols() == y.cols() && weight.cols() == y.cols() && weight.rows() == shape.taps());
  ForEachRun(y, [&](int64_t first, int64_t count) {
    rows_.depthwise_conv(x, shape, weight, first, y.Rows(first, count));
  });
}

void CpuBackend::Normalize(cpu::NormKind kind, ConstView x, const Norm& norm, TensorView y) {
  CHECK(SameShape(x, y) && (norm.weight.empty() || norm.weight.cols() == x.cols()));
  ForEachRun(y, [&](int64_t first, int64_t count) {
    rows_.normalize(kind, x.Rows(first, count), norm, y.Rows(first, count));
  });
}

void CpuBackend::RmsNorm(ConstView x, const Norm& norm, TensorView y) {
  Normalize(cpu::NormKind::kRms, x, norm, y);
}

void CpuBackend::AddRmsNorm(ConstView x, const Norm& norm, TensorView y) {
  Normalize(cpu::NormKind::kAddRms, x, norm, y);
}

void CpuBackend::LayerNorm(ConstView x, const Norm& norm, TensorView y) {
  Normalize(cpu::NormKind::kLayer, x, norm, y);
}

void CpuBackend::CumulativeNorm(ConstView x, const Norm& norm, TensorView y) {
  CHECK(SameShape(x, y) && x.cols() % norm.weight.cols() == 0);
  auto* moments = tiles_.Get<cpu::Moments>(x.rows());
  pool_.Run(x.rows(), [&](int64_t row, int /*thread*/) {
    moments[row] = rows_.moments(std::span(x.row(row), x.cols()));
  });

  // Each row's own moments become those so far.
  double means = 0;
  double variances = 0;
  for (int64_t row = 0; row < x.rows(); ++row) {
    means += moments[row].mean;
    const double mean = means / (row + 1);
    variances += moments[row].variance + std::pow(moments[row].mean - mean, 2);
    moments[row] = {static_cast<float>(mean), static_cast<float>(variances / (row + 1))};
  }

  pool_.Run(x.rows(), [&](int64_t row, int /*thread*/) {
    const int64_t channels = norm.weight.cols();
    rows_.standardize(x.Rows(row, 1).Reshape(channels), moments[row].mean,
                      1 / std::sqrt(moments[row].variance + norm.epsilon), norm,
                      y.Rows(row, 1).Reshape(channels));
  });
}

void CpuBackend::MatchMagnitude(ConstView target, float floor, TensorView x) {
  CHECK(SameShape(target, x));
  ForEachRun(x, [&](int64_t first, int64_t count) {
    rows_.match_magnitude(target.Rows(first, count), floor, x.Rows(first, count));
  });
}

void CpuBackend::SparseGate(float deviations, Activation activation, ConstView multiplier,
                            TensorView x) {
  CHECK(SameShape(multiplier, x));
  ForEachRun(x, [&](int64_t first, int64_t count) {
    rows_.sparse_gate(deviations, activation, multiplier.Rows(first, count), x.Rows(first, count));
  });
}

void CpuBackend::PredictPlanes(ConstView x, ConstView coefficients, TensorView y) {
  CHECK(SameShape(x, y) && coefficients.cols() <= int64_t{kMaxPlanes} * kMaxPlanes);
  ForEachRun(y, [&](int64_t first, int64_t count) {
    rows_.predict_planes(x.Rows(first, count), coefficients.Rows(first, count),
                         y.Rows(first, count));
  });
}

void CpuBackend::CorrectPlanes(ConstView activated, ConstView coefficients, int active,
                               TensorView x) {
  CHECK(activated.cols() * coefficients.cols() == x.cols() && active < coefficients.cols());
  ForEachRun(x, [&](int64_t first, int64_t count) {
    rows_.correct_planes(activated.Rows(first, count), coefficients.Rows(first, count), active,
                         x.Rows(first, count));
  });
}

void CpuBackend::ScaleColumns(ConstView x, ConstView factors, TensorView y) {
  CHECK(SameShape(x, y) && factors.cols() == x.cols());
  ForEachRun(y, [&](int64_t first, int64_t count) {
    rows_.scale_columns(x.Rows(first, count), factors, y.Rows(first, count));
  });
}

void CpuBackend::Scale(float factor, TensorView x) {
  ForEachRun(x, [&](int64_t first, int64_t count) { rows_.scale(factor, x.Rows(first, count)); });
}

void CpuBackend::AddScaled(ConstView x, float factor, TensorView y) {
  CHECK(SameShape(x, y));
  ForEachRun(y, [&](int64_t first, int64_t count) {
    rows_.add_scaled(x.Rows(first, count), factor, y.Rows(first, count));
  });
}

void CpuBackend::Activate(Activation activation, TensorView x) {
  ForEachRun(x, [&](int64_t first, int64_t count) {
    rows_.finish(x.Rows(first, count), {}, {}, activation, {}, x.Rows(first, count));
  });
}

void CpuBackend::SoftCap(float cap, TensorView x) {
  ForEachRun(x, [&](int64_t first, int64_t count) { rows_.soft_cap(cap, x.Rows(first, count)); });
}

void CpuBackend::Rope(ConstView table, int run, TensorView x) {
  CHECK(table.rows() == x.rows() && x.cols() % table.cols() == 0 && table.cols() % run == 0);
  ForEachRun(x, [&](int64_t first, int64_t count) {
    rows_.rope(table.Rows(first, count), run, x.Rows(first, count));
  });
}

}  // namespace plexus
