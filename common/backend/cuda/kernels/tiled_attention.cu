// A warp takes 16 queries that share a KV head, from neighbouring rows, and one slab of the head's
// values. The terms of a sum may come in any order, so each lane's 16-byte loads from the cache go
// to the tensor cores as they are: lane t of each four has dimensions, or keys, 8t to 8t + 7.
#include <numbers>

#include "common/backend/cuda/kernels/attention.h"
#include "common/backend/cuda/kernels/numbers.cuh"
#include "common/backend/cuda/kernels/threads.cuh"

namespace plexus::cuda::kernels {
namespace {

constexpr int kWarps = 2;
constexpr int kQueries = 16;
constexpr int kLargestSlab = 128;  // What the registers hold, on every architecture.

// In the terms of MultiplyHalves.
__device__ __forceinline__ int LaneG() { return Lane() / 4; }
__device__ __forceinline__ int LaneT() { return Lane() % 4; }

// Adds the product over 32 terms, of which the lane has eight: for queries g and g + 8, and column
// g.
__device__ __forceinline__ void AddProduct(const uint4 (&a)[2], const uint4& b, float (&c)[4]) {
  MultiplyHalves({a[0].x, a[1].x, a[0].y, a[1].y}, {b.x, b.y}, c);
  MultiplyHalves({a[0].z, a[1].z, a[0].w, a[1].w}, {b.z, b.w}, c);
}

template <int kSlab>
class QueryTile {
 public:
  __device__ __forceinline__ explicit QueryTile(const Attention& attention)
      : attention_(attention),
        dims_(attention.cache.padded_dim()),
        kv_head_(static_cast<int>(blockIdx.y)),
        // The last slab may overlap the one before, and then both write the same values.
        first_dim_(min(static_cast<int>(blockIdx.z) * kSlab, dims_ - kSlab)),
        queries_(Shared<uint4>(int64_t{Warp()} * kQueries * dims_ * 2) + Lane()) {
    // Each lane reads back only what it writes here.
#pragma unroll
    for (int q = 0; q < 2; ++q) {
      const float* query = attention.queries.row(min(Row(q), attention.y.rows - 1)) + HeadStart(q);
      for (int chunk = 0; chunk < dims_ / 32; ++chunk) {
        Query(chunk, q) =
            ToHalves(LoadPadded(query, attention.cache.head_dim, 4 * chunk + LaneT()));
      }
    }
  }

  // Attends from rows [first, end), which are consecutive positions of one sequence.
  __device__ __forceinline__ void Attend(int first, int end) {
#pragma unroll
    for (int q = 0; q < 2; ++q) {
      seen_[q] = Row(q) >= first && Row(q) < end ? attention_.Seen(Row(q)) : KeyRange{0, -1};
      best_[q] = -kInfinity;
      totals_[q] = 0;
    }
#pragma unroll
    for (auto& four : sums_) four[0] = four[1] = four[2] = four[3] = 0;

    const KeyRange all = {attention_.Seen(first).first, attention_.Seen(end - 1).last};
    const int sequence = attention_.placement.Sequence(first);
    for (int index = all.first / kWarpSize; index <= all.last / kWarpSize; ++index) {
      const int page = attention_.placement.Page(sequence, index);
      const int first_key = index * kWarpSize + 8 * LaneT();
      Octet scores[2];
      Score(page, scores);
      const uint4 weights[2] = {Weigh<0>(first_key, scores[0]), Weigh<1>(first_key, scores[1])};
      AddValues(page, first_key, all, weights);
    }
#pragma unroll
    for (float& total : totals_) total = AcrossWarp<Sum>(total, 4);
  }

  __device__ __forceinline__ bool HasNan() const {
    float sum = 0;
#pragma unroll
    for (const auto& four : sums_) sum += four[0] + four[1] + four[2] + four[3];
    return __any_sync(kAllLanes, sum != sum);
  }

  __device__ __forceinline__ void Write() const {
#pragma unroll
    for (int q = 0; q < 2; ++q) {
      if (seen_[q].last < 0) continue;
      const int first = first_dim_ + 2 * LaneT();
      const int room = attention_.cache.head_dim - first;
      float* y = attention_.y.row(Row(q)) + HeadStart(q) + first;
      const float factor = 1 / totals_[q];
#pragma unroll
      for (int i = 0; i < kSlab / 4; ++i) {
        const int dim = i / 2 * 8 + i % 2;
        if (dim < room) y[dim] = sums_[i / 2][2 * q + i % 2] * factor;
      }
    }
  }

 private:
  // Each lane has a share of two queries.
  __device__ __forceinline__ int Item(int q) const {
    return GridWarp() * kQueries + 8 * q + LaneG();
  }
  __device__ __forceinline__ int Row(int q) const { return Item(q) / attention_.sharing(); }
  __device__ __forceinline__ int HeadStart(int q) const {
    const int head = kv_head_ * attention_.sharing() + Item(q) % attention_.sharing();
    return head * attention_.cache.head_dim;
  }

  __device__ __forceinline__ uint4& Query(int chunk, int q) const {
    const int index = (2 * chunk + q) * kWarpSize;
    return queries_[index];
  }

  __device__ __forceinline__ void Score(int page, Octet (&scores)[2]) const {
    const std::byte* keys = attention_.cache.keys(page, kv_head_);
    float products[4][4] = {};
#pragma unroll 2
    for (int chunk = 0; chunk < dims_ / 32; ++chunk) {
      const uint4 queries[2] = {Query(chunk, 0), Query(chunk, 1)};
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        // Columns 2t and 2t + 1 of product j are then keys 8t + 2j and the next.
        const int slot = LaneG() / 2 * 8 + 2 * j + LaneG() % 2;
        AddProduct(queries, Load<uint4>(keys, (4 * chunk + LaneT()) * kWarpSize + slot),
                   products[j]);
      }
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      scores[0].at[i] = products[i / 2][i % 2];
      scores[1].at[i] = products[i / 2][2 + i % 2];
    }
  }

  // Turns one query's scores into weights, and rescales what it has so far to match.
  template <int kQuery>
  __device__ __forceinline__ uint4 Weigh(int first_key, Octet scores) {
    const float scale = attention_.score_scale * std::numbers::log2e_v<float>;
    float best = best_[kQuery];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      scores.at[i] = seen_[kQuery].Has(first_key + i) ? scores.at[i] * scale : -kInfinity;
      best = fmaxf(best, scores.at[i]);
    }
    best = AcrossWarp<Max>(best, 4);
    const float base = best == -kInfinity ? 0 : best;
    const float kept = exp2f(best_[kQuery] - base);
    best_[kQuery] = best;
    totals_[kQuery] *= kept;
#pragma unroll
    for (float& score : scores.at) {
      score = exp2f(score - base);
      totals_[kQuery] += score;
    }
#pragma unroll
    for (auto& four : sums_) {
      four[2 * kQuery] *= kept;
      four[2 * kQuery + 1] *= kept;
    }
    return ToHalves(scores);
  }

  __device__ __forceinline__ void AddValues(int page, int first_key, KeyRange all,
                                            const uint4 (&weights)[2]) {
    // A weight of zero would not hide NaN.
    const auto pair = [&](int i) {
      return (all.Has(first_key + i) ? 0xFFFFU : 0) | (all.Has(first_key + i + 1) ? 0xFFFF0000 : 0);
    };
    const uint4 mask = {pair(0), pair(2), pair(4), pair(6)};
    const uint4* values = reinterpret_cast<const uint4*>(attention_.cache.values(page, kv_head_)) +
                          (LaneT() * dims_ + first_dim_ + LaneG());
#pragma unroll
    for (int n = 0; n < kSlab / 8; ++n) {
      const auto [a, b, c, d] = Load<uint4>(values, int64_t{8} * n);
      AddProduct(weights, {a & mask.x, b & mask.y, c & mask.z, d & mask.w}, sums_[n]);
    }
  }

  const Attention& attention_;
  const int dims_;
  const int kv_head_;
  const int first_dim_;
  uint4* const queries_;
  KeyRange seen_[2];
  float best_[2];
  float totals_[2];
  float sums_[kSlab / 8][4];
};

template <int kSlab>
__global__ void __launch_bounds__(kWarps* kWarpSize, 1) AttendTile(const Attention attention) {
  const Placement& place = attention.placement;
  int row = GridWarp() * kQueries / attention.sharing();
  const int last_row = (GridWarp() * kQueries + kQueries - 1) / attention.sharing();
  const int end = min(last_row + 1, attention.y.rows);
  if (row >= end) return;

  QueryTile<kSlab> tile(attention);
  bool singly = false;
  while (row < end) {
    int next = row + 1;
    while (!singly && next < end && place.Sequence(next) == place.Sequence(row) &&
           place.Position(next) == place.Position(row) + next - row) {
      ++next;
    }
    tile.Attend(row, next);
    // NaN in a value spreads to the rows beside those that see it, so these start again one by one.
    if (next > row + 1 && tile.HasNan()) {
      singly = true;
      continue;
    }
    tile.Write();
    row = next;
  }
}

template <int kSlab = kWarpSize>
cudaError_t LaunchTiles(Queue queue, const Attention& attention) {
  const int dims = attention.cache.padded_dim();
  if constexpr (kSlab < kLargestSlab) {
    if (dims >= 2 * kSlab) return LaunchTiles<2 * kSlab>(queue, attention);
  }
  const int64_t queries = int64_t{attention.y.rows} * attention.sharing();
  return Launch(
      queue, AttendTile<kSlab>,
      {DivideUp(queries, int64_t{kQueries} * kWarps), attention.cache.heads, DivideUp(dims, kSlab)},
      kWarps * kWarpSize, int64_t{kWarps} * kQueries * dims * 2, attention);
}

}  // namespace

cudaError_t AttendInTiles(Queue queue, const Attention& attention) {
  return LaunchTiles(queue, attention);
}

}  // namespace plexus::cuda::kernels
