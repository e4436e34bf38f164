// Attention for one position at a time. Each page of keys yields its own maximum, sum and output,
// and pages are merged from left to right, so a position gets the same bits in prefill and decode.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "common/backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/backend/cpu/attention_kernels.cc"
#include "hwy/foreach_target.h"
// Highway's own headers must come after foreach_target.h.
#include "common/backend/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plexus::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMaxHeads = kManyRegisters ? 8 : 4;
constexpr float kLargestHalf = 65504;
// The length of a row of keys, and of a row in a slab of values.
constexpr int64_t kRowValues = kPageTokens;
static_assert(kRowValues == PagedKv::kDimMultiple);

// Writes a whole vector in the cache's type.
template <typename T>
HWY_INLINE void StoreCached(VF vector, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(vector, DF(), out);
  } else {
    const hn::Rebind<T, DF> narrow;
    hn::StoreU(hn::DemoteTo(narrow, Clamp(vector, {-kLargestHalf, kLargestHalf})), narrow, out);
  }
}

template <typename T>
void StoreAs(const float* key, const float* value, int32_t page, int slot, const PagedKv& cache) {
  for (int head = 0; head < cache.heads; ++head, key += cache.head_dim, value += cache.head_dim) {
    T* keys = cache.keys<T>(page, head) + slot;
    ForEachVector(cache.head_dim, [&](int64_t i, int64_t n) HWY_ATTR {
      StoreCached(LoadSome(value + i, n), cache.values<T>(page, head, i) + slot * kRowValues);
      T lanes[kLanes];
      StoreCached(LoadSome(key + i, n), lanes);
      for (int64_t lane = 0; lane < n; ++lane) keys[(i + lane) * kPageTokens] = lanes[lane];
    });
  }
}

void Store(const float* key, const float* value, int32_t page, int slot, const PagedKv& cache) {
  (cache.half ? StoreAs<hwy::float16_t> : StoreAs<float>)(key, value, page, slot, cache);
}

// sums[h] = the sum over i in [begin, end) of factors[h][i] * two vectors of row i of `matrix`.
template <int kHeads, typename T>
HWY_INLINE void WeightedRows(ConstView factors, const T* matrix, int64_t begin, int64_t end,
                             VF (&sums)[kHeads][2]) {
  PLEXUS_UNROLL
  for (int h = 0; h < kHeads; ++h) sums[h][0] = sums[h][1] = hn::Zero(DF());
#pragma GCC unroll 4
  for (int64_t i = begin; i < end; ++i) {
    const VF low = LoadFloats(matrix + i * kRowValues);
    const VF high = LoadFloats(matrix + i * kRowValues + kLanes);
    PLEXUS_UNROLL
    for (int h = 0; h < kHeads; ++h) {
      const VF factor = Splat(factors.row(h)[i]);
      sums[h][0] = hn::MulAdd(low, factor, sums[h][0]);
      sums[h][1] = hn::MulAdd(high, factor, sums[h][1]);
    }
  }
}

// One head's softmax over the pages so far.
struct Running {
  float max = -kInfinity;
  float sum = 0;
  // What the last merge multiplied the earlier pages and the new page by.
  float old_factor = 0;
  float new_factor = 0;
};

// Replaces a page's scores in [begin, end) by exp(score - their maximum), and merges the page.
HWY_INLINE void MergeScores(float* scores, int begin, int end, float scale, Running& running) {
  constexpr int kVectors = kPageTokens / kLanes;
  VF seen[kVectors];
  VF best = Splat(-kInfinity);
  for (int v = 0; v < kVectors; ++v) {
    const VF slot = hn::Iota(DF(), v * kLanes);
    const auto visible = hn::And(hn::Ge(slot, Splat(begin)), hn::Lt(slot, Splat(end)));
    const VF score = hn::Mul(LoadFloats(scores + v * kLanes), Splat(scale));
    seen[v] = hn::IfThenElse(visible, score, Splat(-kInfinity));
    best = hn::Max(best, seen[v]);
  }
  const float page_max = hn::ReduceMax(DF(), best);
  VF sum = hn::Zero(DF());
  for (int v = 0; v < kVectors; ++v) {
    const VF weight = Exponential(hn::Sub(seen[v], Splat(page_max)));
    hn::StoreU(weight, DF(), scores + v * kLanes);
    sum = hn::Add(sum, weight);
  }

  const bool higher = page_max > running.max;
  const float lower_factor = std::exp(-std::abs(page_max - running.max));
  running.old_factor = higher ? lower_factor : 1;
  running.new_factor = higher ? 1 : lower_factor;
  running.max = higher ? page_max : running.max;
  running.sum = running.sum * running.old_factor + hn::ReduceSum(DF(), sum) * running.new_factor;
}

template <int kHeads, typename T>
HWY_NOINLINE void AttendPage(const HeadGroup& group, const PagedKv& cache, int32_t index,
                             Running* running, TensorView mixed) {
  const int begin = std::max(group.first_key - index * kPageTokens, 0);
  const int end = std::min(group.last_key + 1 - index * kPageTokens, kPageTokens);
  VF sums[kHeads][2];

  alignas(64) float scores[kHeads][kPageTokens];
  const T* keys = cache.keys<T>(group.pages[index], group.kv_head);
  for (int64_t slot = 0; slot < kPageTokens; slot += 2 * kLanes) {
    WeightedRows(group.queries, keys + slot, 0, cache.head_dim, sums);
    PLEXUS_UNROLL
    for (int h = 0; h < kHeads; ++h) {
      hn::StoreU(sums[h][0], DF(), scores[h] + slot);
      hn::StoreU(sums[h][1], DF(), scores[h] + slot + kLanes);
    }
  }
  for (int h = 0; h < kHeads; ++h)
    MergeScores(scores[h], begin, end, group.score_scale, running[h]);

  for (int64_t dim = 0; dim < cache.padded_dim; dim += 2 * kLanes) {
    WeightedRows({scores[0], kHeads, kPageTokens},
                 cache.values<T>(group.pages[index], group.kv_head, dim), begin, end, sums);
    PLEXUS_UNROLL
    for (int i = 0; i < 2 * kHeads; ++i) {
      const int h = i / 2;
      float* out = mixed.row(h) + dim + i % 2 * kLanes;
      const VF old = hn::Mul(LoadFloats(out), Splat(running[h].old_factor));
      hn::StoreU(hn::MulAdd(sums[h][i % 2], Splat(running[h].new_factor), old), DF(), out);
    }
  }
}

template <int kHeads = 1>
void Attend(const HeadGroup& group, const PagedKv& cache, float* scratch) {
  if constexpr (kHeads < kMaxHeads) {
    if (group.queries.rows() > kHeads) return Attend<kHeads + 1>(group, cache, scratch);
  }
  const TensorView mixed(scratch, kHeads, cache.padded_dim);
  std::fill_n(mixed.data(), mixed.size(), 0.0F);
  Running running[kHeads];
  const auto attend_page =
      cache.half ? AttendPage<kHeads, hwy::float16_t> : AttendPage<kHeads, float>;
  for (int32_t page = group.first_key / kPageTokens; page <= group.last_key / kPageTokens; ++page) {
    attend_page(group, cache, page, running, mixed);
  }
  for (int h = 0; h < kHeads; ++h) {
    const VF factor = Splat(1 / running[h].sum);
    ForEachVector(cache.head_dim, [&](int64_t i, int64_t n) HWY_ATTR {
      StoreSome(hn::Mul(LoadFloats(mixed.row(h) + i), factor), group.out.row(h) + i, n);
    });
  }
}

void AttendLocally(ConstView queries, ConstView keys, ConstView values,
                   const LocalAttentionSpec& spec, int64_t row, float* scores, TensorView y) {
  const int64_t head_dim = spec.query_scale.cols();
  const int64_t seen = std::min(spec.relative_keys.rows(), row + 1);
  for (int64_t head = 0; head < queries.cols(); head += head_dim) {
    for (int64_t back = 0; back < seen; ++back) {
      VF dot = hn::Zero(DF());
      ForEachVector(head_dim, [&](int64_t i, int64_t n) HWY_ATTR {
        const VF query = hn::Mul(LoadSome(queries.row(row) + head + i, n),
                                 LoadSome(spec.query_scale.data() + i, n));
        const VF key =
            hn::MulAdd(LoadSome(keys.row(row - back) + head + i, n), Splat(spec.key_scale),
                       LoadSome(spec.relative_keys.row(back) + head + i, n));
        dot = hn::MulAdd(query, key, dot);
      });
      scores[back] = hn::ReduceSum(DF(), dot);
    }

    const VF best = SoftCapped(Splat(*std::max_element(scores, scores + seen)), spec.cap);
    ForEachVector(seen, [&](int64_t i, int64_t n) HWY_ATTR {
      const VF capped = SoftCapped(LoadSome(scores + i, n), spec.cap);
      StoreSome(Exponential(hn::Sub(capped, best)), scores + i, n);
    });
    float total = 0;
    for (int64_t back = 0; back < seen; ++back) total += scores[back];

    ForEachVector(head_dim, [&](int64_t i, int64_t n) HWY_ATTR {
      VF sum = hn::Zero(DF());
      for (int64_t back = 0; back < seen; ++back) {
        sum = hn::MulAdd(LoadSome(values.row(row - back) + head + i, n), Splat(scores[back]), sum);
      }
      StoreSome(hn::Div(sum, Splat(total)), y.row(row) + head + i, n);
    });
  }
}

}  // namespace

const AttentionKernels* GetAttentionKernels() {
  static constexpr AttentionKernels kKernels = {
      .max_heads = kMaxHeads,
      .store = &Store,
      .attend = &Attend<>,
      .attend_locally = &AttendLocally,
  };
  return &kKernels;
}

}  // namespace plexus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plexus::cpu {

HWY_EXPORT(GetAttentionKernels);

const AttentionKernels& BestAttentionKernels() {
  return *HWY_DYNAMIC_DISPATCH(GetAttentionKernels)();
}

}  // namespace plexus::cpu
#endif
