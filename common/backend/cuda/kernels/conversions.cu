#include "common/backend/cuda/kernels/tiles.cuh"

namespace plexus::cuda::kernels {
namespace {

template <DType kType>
struct WidenOctet {
  __device__ void operator()(int row, int octet) const {
    const Octet x = WeightRow<kType>(table, ids.empty() ? row : *ids.row(row)).LoadOctet(octet);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (octet * 8 + i < y.cols) y.row(row)[octet * 8 + i] = x.at[i] * scale;
    }
  }

  Indices ids;
  DeviceMatrix table;
  float scale;
  Output y;
};

template <DType kType>
struct OctetToBf16 {
  __device__ void operator()(int row, int octet) const {
    reinterpret_cast<uint4*>(y.row(row))[octet] =
        ToBf16s(WeightRow<kType>(weights, row).LoadOctet(octet));
  }

  DeviceMatrix weights;
  DeviceView<Bf16> y;
};

}  // namespace

cudaError_t WidenWeights(Queue queue, Indices ids, DeviceMatrix table, float scale, Output y) {
  return WithType(table.type, [&](auto type) {
    return ForEachValue(queue, y.rows, DivideUp(y.cols, 8),
                        WidenOctet<decltype(type)::value>{ids, table, scale, y});
  });
}

cudaError_t WeightsToBf16(Queue queue, DeviceMatrix weights, DeviceView<Bf16> y) {
  return WithType(weights.type, [&](auto type) {
    return ForEachValue(queue, y.rows, y.cols / 8, OctetToBf16<decltype(type)::value>{weights, y});
  });
}

cudaError_t InputsToBf16(Queue queue, Input x, Bounds bounds, DeviceView<Bf16> y) {
  return ForEachValue(queue, y.rows, y.cols / 8, [=] __device__(int row, int octet) {
    reinterpret_cast<uint4*>(y.row(row))[octet] =
        row < x.rows ? ToBf16s(Clamp(LoadPadded(x.row(row), x.cols, octet), bounds)) : uint4{};
  });
}

cudaError_t WidenBf16(Queue queue, DeviceView<Bf16> x, Output y) {
  return ForEachValue(queue, y.rows, y.cols, [=] __device__(int row, int col) {
    y.row(row)[col] = FromBf16(x.row(row)[col]);
  });
}

cudaError_t SetInteger(Queue queue, int32_t value, int32_t* y) {
  return ForEachValue(queue, 1, 1, [=] __device__(int, int) { *y = value; });
}

cudaError_t FinishSums(Queue queue, Input sums, const Epilogue& epilogue) {
  return ForEachValue(queue, sums.rows, sums.cols, [=] __device__(int row, int col) {
    Finish(epilogue, row, col, sums.row(row)[col]);
  });
}

}  // namespace plexus::cuda::kernels
