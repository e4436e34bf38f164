// Runs the tiles of tiles-inl.h over whole rows and panels.
#include "common/backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/backend/cpu/product_kernels.cc"
#include "hwy/foreach_target.h"
// Highway's own headers must come after foreach_target.h.
#include "common/backend/cpu/integer_tiles-inl.h"
#include "common/backend/cpu/unpacked-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plexus::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPanelStrips = PackedMatrix::kPanelStrips;

template <typename Tile>
constexpr int kFullRows = Tile::kMaxSums / 2;

// A tile has a power of two of rows, or is full. Prepare fills those it adds with zeros.
template <typename Tile>
int PaddedRows(int64_t rows) {
  return std::min<int>(std::bit_ceil<uint64_t>(rows), kFullRows<Tile>);
}

// A prepared tile is [units, padded rows] of Tile::Block.
template <typename Tile>
void Prepare(ConstView x, Bounds bounds, std::byte* tile) {
  const int rows = PaddedRows<Tile>(x.rows());
  auto* block = reinterpret_cast<typename Tile::Block*>(tile);
  for (int64_t start = 0; start < x.cols(); start += Tile::Format::kValues) {
    for (int r = 0; r < rows; ++r, ++block) {
      if (r < x.rows()) {
        Tile::Prepare(x.row(r) + start, x.cols() - start, bounds, *block);
      } else {
        *block = {};
      }
    }
  }
}

// Writes the sums over `run` units to `out`, or with `adds` adds them to it.
template <typename Tile, int kRows, int kStrips>
HWY_INLINE void MultiplyRun(const typename Tile::Block* x,
                            Units<typename Tile::Format, kStrips>& unit, int64_t run, bool adds,
                            float* out) {
  VF sums[kRows][kStrips];
  PLEXUS_UNROLL
  for (int r = 0; r < kRows; ++r) {
    PLEXUS_UNROLL
    for (int s = 0; s < kStrips; ++s) sums[r][s] = hn::Zero(DF());
  }
  for (int64_t i = 0; i < run; ++i, x += kRows, unit.Advance()) {
    Tile::Accumulate(x, unit, sums);
  }
  PLEXUS_UNROLL
  for (int r = 0; r < kRows; ++r) {
    PLEXUS_UNROLL
    for (int s = 0; s < kStrips; ++s) {
      float* total = out + (r * kPanelStrips + s) * kLanes;
      hn::StoreU(adds ? hn::Add(LoadFloats(total), sums[r][s]) : sums[r][s], DF(), total);
    }
  }
}

template <typename Tile, int kRows, int kStrips>
HWY_NOINLINE void MultiplyStrips(const typename Tile::Block* x, const std::byte* panel,
                                 int64_t strip, int64_t units, const Lookahead& ahead, float* out) {
  Units<typename Tile::Format, kStrips> unit(panel, strip, units, ahead);
  if constexpr (requires { Tile::kRunUnits; }) {
    for (int64_t first = 0; first < units; first += Tile::kRunUnits) {
      MultiplyRun<Tile, kRows, kStrips>(x + first * kRows, unit,
                                        std::min(Tile::kRunUnits, units - first), first > 0, out);
    }
  } else {
    MultiplyRun<Tile, kRows, kStrips>(x, unit, units, false, out);
  }
}

template <typename Tile, int kRows = 1>
void Multiply(const std::byte* tile, int rows, const std::byte* panel, int64_t units,
              const Lookahead& ahead, float* out) {
  if constexpr (kRows < kFullRows<Tile>) {
    constexpr int kNextRows = std::min(2 * kRows, kFullRows<Tile>);
    if (rows > kRows) return Multiply<Tile, kNextRows>(tile, rows, panel, units, ahead, out);
  }
  // Few rows leave registers for all four strips, and so for four streams from memory.
  constexpr int kStrips = kRows * kPanelStrips < Tile::kMaxSums ? kPanelStrips : 2;
  for (int64_t s = 0; s < kPanelStrips; s += kStrips) {
    MultiplyStrips<Tile, kRows, kStrips>(reinterpret_cast<const typename Tile::Block*>(tile), panel,
                                         s, units, ahead, out + s * kLanes);
  }
}

template <typename Tile>
constexpr TileProduct ProductOf() {
  static_assert(kFullRows<Tile> <= TileProduct::kMaxRows);
  return {kFullRows<Tile>, sizeof(typename Tile::Block), &Prepare<Tile>, &Multiply<Tile>};
}

template <typename Format>
TileProduct Int8Product() {
  TileProduct product = ProductOf<Int8Tile<Format>>();
  // A fused dot product leaves other ports free to unpack meanwhile.
  if constexpr (Int8Tile<Format>::kInHalves) {
    using Tile = Int8Tile<Unpacked<Format>>;
    static_assert(sizeof(typename Tile::Block) == sizeof(typename Int8Tile<Format>::Block));
    product.unpacked_unit_bytes = Unpacked<Format>::kUnitBytes;
    product.unpack = &Unpacked<Format>::Unpack;
    product.multiply_unpacked = &Multiply<Tile, kFullRows<Tile>>;
  }
  return product;
}

TileProduct WideningProduct(DType type) {
  return WithFormat(type, []<typename Format>(Format) -> TileProduct {
    if constexpr (Format::kValues == PackedMatrix::kFloatUnit && !Quantized<Format>)
      return ProductOf<WideningTile<Format>>();
    return {};
  });
}

TileProduct IntegerProduct(DType type) {
  if (type == DType::kQ14) return ProductOf<Int16Tile>();
  return WithFormat(type, []<typename Format>(Format) -> TileProduct {
    if constexpr (Quantized<Format>) return Int8Product<Format>();
    return {};
  });
}

template <typename Format>
void WidenUnits(const std::byte* strip, int64_t units, float* out) {
  for (int64_t unit = 0; unit < units; ++unit) {
    WidenUnit<Format>(strip + unit * Format::kUnitBytes, out + unit * Format::kValues * kLanes);
  }
}

void WidenStrip(DType type, const std::byte* strip, int64_t units, float* out) {
  WithFormat(type, []<typename Format>(Format) { return &WidenUnits<Format>; })(strip, units, out);
}

}  // namespace

const ProductKernels* GetProductKernels() {
  static const ProductKernels kernels = {
      .target = hwy::TargetName(HWY_TARGET),
      .lanes = kLanes,
      .native_bf16 = HWY_NATIVE_DOT_BF16 != 0,
      .quick_int16 = HWY_ARCH_X86 != 0,
      .widening = &WideningProduct,
      .integer = &IntegerProduct,
      .bf16 = ProductOf<Bf16Tile>(),
      .widen = &WidenStrip,
  };
  return &kernels;
}

}  // namespace plexus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plexus::cpu {

HWY_EXPORT(GetProductKernels);

const ProductKernels& BestProductKernels() { return *HWY_DYNAMIC_DISPATCH(GetProductKernels)(); }

}  // namespace plexus::cpu
#endif
