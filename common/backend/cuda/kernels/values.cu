// Operations in which a thread needs no other.
#include <cmath>

#include "common/backend/cuda/kernels/numbers.cuh"
#include "common/backend/cuda/kernels/rows.h"
#include "common/backend/cuda/kernels/threads.cuh"
#include "common/tensor/planes.h"

namespace plexus::cuda::kernels {

cudaError_t GatherRows(Queue queue, Input x, Indices indices, Output y) {
  return ForEachValue(queue, y.rows, y.cols, [=] __device__(int row, int col) {
    const int32_t index = *indices.row(row);
    if (index >= 0) y.row(row)[col] = x.row(index)[col];
  });
}

cudaError_t Copy(Queue queue, Input x, Output y) {
  return ForEachValue(queue, y.rows, y.cols,
                      [=] __device__(int row, int col) { y.row(row)[col] = x.row(row)[col]; });
}

cudaError_t PredictPlanes(Queue queue, Input x, Input coefficients, Output y) {
  const int planes = std::lround(std::sqrt(coefficients.cols));
  const int hidden = x.cols / planes;
  return ForEachValue(queue, x.rows, hidden, [=] __device__(int row, int col) {
    float old[kMaxPlanes];
#pragma unroll
    for (int i = 0; i < kMaxPlanes; ++i) old[i] = i < planes ? x.row(row)[i * hidden + col] : 0;
    for (int j = 0; j < planes; ++j) {
      float sum = 0;
#pragma unroll
      for (int i = 0; i < kMaxPlanes; ++i) {
        if (i < planes) sum = fmaf(coefficients.row(row)[j * planes + i], old[i], sum);
      }
      y.row(row)[j * hidden + col] = x.row(row)[j * hidden + col] + sum;
    }
  });
}

cudaError_t CorrectPlanes(Queue queue, Input activated, Input coefficients, int active, Output x) {
  const int hidden = activated.cols;
  return ForEachValue(queue, x.rows, hidden, [=] __device__(int row, int col) {
    const float innovation = activated.row(row)[col] - x.row(row)[active * hidden + col];
    for (int j = 0; j < coefficients.cols; ++j) {
      float& value = x.row(row)[j * hidden + col];
      value = fmaf(innovation, 1 + coefficients.row(row)[j], value);
    }
  });
}

cudaError_t Scale(Queue queue, float factor, Output x) {
  return ForEachValue(queue, x.rows, x.cols,
                      [=] __device__(int row, int col) { x.row(row)[col] *= factor; });
}

cudaError_t ScaleColumns(Queue queue, Input x, Input factors, Output y) {
  return ForEachValue(queue, y.rows, y.cols, [=] __device__(int row, int col) {
    y.row(row)[col] = x.row(row)[col] * factors.data[col];
  });
}

cudaError_t AddScaled(Queue queue, Input x, float factor, Output y) {
  return ForEachValue(queue, y.rows, y.cols, [=] __device__(int row, int col) {
    y.row(row)[col] = fmaf(factor, x.row(row)[col], y.row(row)[col]);
  });
}

cudaError_t Activate(Queue queue, Activation activation, Output x) {
  return ForEachValue(queue, x.rows, x.cols, [=] __device__(int row, int col) {
    x.row(row)[col] = Activated(activation, x.row(row)[col]);
  });
}

cudaError_t SoftCap(Queue queue, float cap, Output x) {
  return ForEachValue(queue, x.rows, x.cols, [=] __device__(int row, int col) {
    x.row(row)[col] = cap * tanhf(x.row(row)[col] / cap);
  });
}

}  // namespace plexus::cuda::kernels
