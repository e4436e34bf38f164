// The vector code, which is compiled once for each instruction set. Each Best...() returns the
// kernels of the best one that the processor has. Kernels run on the calling thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "common/backend/operands.h"
#include "common/tensor/activation.h"

namespace plexus::cpu {

inline constexpr int kMaxLanes = 16;

// Weights to fetch from memory during a product. Several tiles divide them, so that the memory is
// never idle and never waited for.
struct Lookahead {
  const std::byte* panel = nullptr;  // Or null for none.
  int64_t strip_bytes = 0;
  int64_t share = 0;  // Which part of each strip to fetch.
  int64_t shares = 1;
};

// Multiplies a *tile*, a few rows of activations, by a panel of a PackedMatrix.
struct TileProduct {
  static constexpr int kMaxRows = 12;

  int rows;                // In a full tile.
  int64_t row_unit_bytes;  // Of one prepared row, for each unit of the weights.

  // Clamps and converts the rows of `x` into `tile`.
  void (*prepare)(ConstView x, Bounds bounds, std::byte* tile);

  // Writes [rows, the panel's rows] to `out`.
  using Multiply = void(const std::byte* tile, int rows, const std::byte* panel, int64_t units,
                        const Lookahead& ahead, float* out);
  Multiply* multiply;

  // Set where it pays to unpack weights once for many tiles. The results are the same.
  int64_t unpacked_unit_bytes = 0;
  void (*unpack)(const std::byte* packed, int64_t units, std::byte* out) = nullptr;
  Multiply* multiply_unpacked = nullptr;  // Takes only full tiles.
};

struct ProductKernels {
  const char* target;
  int lanes;
  bool native_bf16;
  bool quick_int16;  // Whether 16-bit integers multiply faster than FP32.

  // The product with FP32 activations, for a float type.
  TileProduct (*widening)(DType type);
  // The product with integer activations, for a quantised type.
  TileProduct (*integer)(DType type);
  // The product of BF16 weights with BF16 activations.
  TileProduct bf16;

  // Converts a strip to FP32: [the units' values, lanes], which is also a packed F32 strip.
  void (*widen)(DType type, const std::byte* strip, int64_t units, float* out);
};

const ProductKernels& BestProductKernels();

enum class NormKind { kRms, kAddRms, kLayer };

struct Moments {
  float mean;
  float variance;
};

// The operations of Backend with the same names, on some of their rows.
struct RowKernels {
  void (*normalize)(NormKind kind, ConstView x, const Norm& norm, TensorView y);
  void (*match_magnitude)(ConstView target, float floor, TensorView x);
  void (*sparse_gate)(float deviations, Activation activation, ConstView multiplier, TensorView x);
  void (*predict_planes)(ConstView x, ConstView coefficients, TensorView y);
  void (*correct_planes)(ConstView activated, ConstView coefficients, int active, TensorView x);
  void (*scale_columns)(ConstView x, ConstView factors, TensorView y);
  void (*scale)(float factor, TensorView x);
  void (*add_scaled)(ConstView x, float factor, TensorView y);
  void (*soft_cap)(float cap, TensorView x);
  void (*rope)(ConstView table, int run, TensorView x);
  // Output pixels from `first` on, as many as `y` has.
  void (*depthwise_conv)(ConstView x, const ConvShape& shape, ConstView weight, int64_t first,
                         TensorView y);

  // y = activation(clamp(x + bias, bounds)) * multiplier. `bias` and `multiplier` may be empty.
  void (*finish)(ConstView x, ConstView bias, Bounds bounds, Activation activation,
                 ConstView multiplier, TensorView y);

  Moments (*moments)(std::span<const float> values);
  // y = activation((x - mean) * factor * weight), with the norm's activation and weight.
  void (*standardize)(ConstView x, float mean, float factor, const Norm& norm, TensorView y);

  // The largest value, or NaN if any is not finite.
  float (*finite_max)(std::span<const float> values);
  // Writes exp((value - shift) * factor) for each value, and returns the sum.
  double (*exp_sum)(std::span<const float> values, float shift, float factor, float* out);
};

const RowKernels& BestRowKernels();

// A KV cache. For each page and head it has the keys as [head_dim, kPageTokens], so that lanes
// divide keys, and then the values in slabs of [kPageTokens, kDimMultiple], so that they divide
// outputs. Both are then read in the order of their addresses.
struct PagedKv : KvCache {
  static constexpr int kDimMultiple = 2 * kMaxLanes;

  int64_t head_values() const { return int64_t{head_dim + padded_dim} * kPageTokens; }

  template <typename T>
  T* keys(int64_t page, int head) const {
    return reinterpret_cast<T*>(memory.get()) + (page * heads + head) * head_values();
  }
  template <typename T>
  T* values(int64_t page, int head, int64_t dim) const {
    const int64_t in_slab = dim % kDimMultiple;
    return keys<T>(page, head) + (head_dim + dim - in_slab) * kPageTokens + in_slab;
  }

  int padded_dim = 0;
  bool half = false;  // FP16 rather than FP32.
  std::shared_ptr<std::byte> memory;
};

// The query heads of one position that share a KV head.
struct HeadGroup {
  ConstView queries;  // [heads, head_dim]
  int kv_head;
  const int32_t* pages;
  int32_t first_key;
  int32_t last_key;
  float score_scale;
  TensorView out;  // [heads, head_dim]
};

struct AttentionKernels {
  int max_heads;  // In a HeadGroup.

  void (*store)(const float* key, const float* value, int32_t page, int slot, const PagedKv& cache);
  // `scratch` has room for [max_heads, padded_dim].
  void (*attend)(const HeadGroup& group, const PagedKv& cache, float* scratch);
  // One row. `scratch` has room for a score for each row seen.
  void (*attend_locally)(ConstView queries, ConstView keys, ConstView values,
                         const LocalAttentionSpec& spec, int64_t row, float* scratch, TensorView y);
};

const AttentionKernels& BestAttentionKernels();

}  // namespace plexus::cpu
