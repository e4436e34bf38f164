// A warp takes one head of one row, and its lanes divide the head's values.
#include "common/backend/cuda/kernels/attention.h"
#include "common/backend/cuda/kernels/threads.cuh"

namespace plexus::cuda::kernels {
namespace {

constexpr int kWarps = 4;

__global__ void __launch_bounds__(kWarps* kWarpSize) AttendNearby(const ConformerAttention a) {
  const int dim = a.query_scale.cols;
  const int heads = a.queries.cols / dim;
  const int row = GridWarp() / heads;
  const int start = GridWarp() % heads * dim;
  if (row >= a.queries.rows) return;
  const int seen = min(a.relative_keys.rows, row + 1);

  float* scores = Shared<float>(int64_t{Warp()} * a.relative_keys.rows * sizeof(float));
  float best = -kInfinity;
  for (int back = 0; back < seen; ++back) {
    float dot = 0;
    for (int col = start + Lane(); col < start + dim; col += kWarpSize) {
      const float key =
          fmaf(a.keys.row(row - back)[col], a.key_scale, a.relative_keys.row(back)[col]);
      dot = fmaf(a.queries.row(row)[col] * a.query_scale.data[col - start], key, dot);
    }
    const float score = a.cap * tanhf(AcrossWarp<Sum>(dot) / a.cap);
    best = fmaxf(best, score);
    if (Lane() == 0) scores[back] = score;
  }
  __syncwarp();

  for (int col = start + Lane(); col < start + dim; col += kWarpSize) {
    float total = 0;
    float sum = 0;
    for (int back = 0; back < seen; ++back) {
      const float weight = expf(scores[back] - best);
      total += weight;
      sum = fmaf(weight, a.values.row(row - back)[col], sum);
    }
    a.y.row(row)[col] = sum / total;
  }
}

}  // namespace

cudaError_t AttendLocally(Queue queue, const ConformerAttention& attention) {
  const int64_t heads = attention.queries.cols / attention.query_scale.cols;
  return Launch(queue, AttendNearby, {DivideUp(attention.queries.rows * heads, kWarps)},
                kWarps * kWarpSize, sizeof(float) * kWarps * attention.relative_keys.rows,
                attention);
}

}  // namespace plexus::cuda::kernels
