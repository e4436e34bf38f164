// What the products share. A warp computes a tile of a few rows by a few outputs, and its lanes
// divide the inputs.
#pragma once

#include "common/backend/cuda/kernels/formats.cuh"
#include "common/backend/cuda/kernels/products.h"
#include "common/backend/cuda/kernels/threads.cuh"

namespace plexus::cuda {

__device__ __forceinline__ void Finish(const Epilogue& epilogue, int row, int col, float sum) {
  if (!epilogue.bias.empty()) sum += epilogue.bias.data[col];
  float y = Activated(epilogue.activation, Clamp(sum, epilogue.bounds));
  if (!epilogue.multiplier.empty()) y *= epilogue.multiplier.row(row)[col];
  epilogue.y.row(row)[col] = y;
}

// Sums each of `values` across the warp, and gives lane i sum i * kCount / 32. At each step a lane
// keeps half of its values, so this adds the same pairs as AcrossWarp with far fewer shuffles.
template <int kDistance = kWarpSize / 2, int kCount>
__device__ __forceinline__ float SumEach(const float (&values)[kCount]) {
  if constexpr (kCount == 1) {
    return AcrossWarp<Sum>(values[0], 2 * kDistance);
  } else {
    const bool upper = (Lane() & kDistance) != 0;
    float kept[kCount / 2];
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) {
      const float low = values[i];
      const float high = values[kCount / 2 + i];
      kept[i] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, kDistance);
    }
    if constexpr (kDistance == 1) {
      return kept[0];
    } else {
      return SumEach<kDistance / 2>(kept);
    }
  }
}

template <int kRowCount>
struct Tile {
  static constexpr int kRows = kRowCount;
  // One row waits on memory, and needs many warps. More wait on their inputs, and should reuse
  // them.
  static constexpr int kOutputs = kRows == 1 ? 2 : 4;
  static constexpr int kWarps = kRows == 1 ? 8 : 4;
  static constexpr int kThreads = kWarps * kWarpSize;
  // That a processor must have registers for. Unless told, ptxas spills to fit more.
  static constexpr int kBlocks = 2;

  // Tiles that read the same weights are neighbours, so all but the first find them in the cache.
  static Blocks Grid(const Product& product, int most_per_row = 65535) {
    const int64_t wanted = DivideUp(product.weights.rows, int64_t{kOutputs} * kWarps);
    return {DivideUp(product.x.rows, kRows), std::min<int64_t>(wanted, most_per_row)};
  }

  // Calls `sum(tile)` for each of the warp's tiles, and writes the results.
  template <typename Function>
  static __device__ __forceinline__ void ForEach(const Product& product, const Function& sum) {
    const int first_row = static_cast<int>(blockIdx.x) * kRows;
    const int step = static_cast<int>(gridDim.y) * kWarps * kOutputs;
    int first = (static_cast<int>(blockIdx.y) * kWarps + Warp()) * kOutputs;
    for (; first < product.weights.rows; first += step) {
      Tile tile{first_row, first, product.x.rows, product.weights.rows, {}};
      sum(tile);
      const float total = SumEach(tile.sums);
      constexpr int kCopies = kWarpSize / (kRows * kOutputs);
      const int row = first_row + Lane() / kCopies / kOutputs;
      const int col = first + Lane() / kCopies % kOutputs;
      if (Lane() % kCopies == 0 && row < tile.rows && col < tile.outputs) {
        Finish(product.epilogue, row, col, total);
      }
    }
  }

  // At the edges a tile repeats the last one, which spares the loops a branch.
  __device__ __forceinline__ int Row(int r) const { return min(first_row + r, rows - 1); }
  __device__ __forceinline__ int WeightsRow(int o) const {
    return min(first_output + o, outputs - 1);
  }
  __device__ __forceinline__ float& SumAt(int r, int o) { return sums[r * kOutputs + o]; }

  int first_row;
  int first_output;
  int rows;
  int outputs;
  float sums[kRows * kOutputs];
};

}  // namespace plexus::cuda
