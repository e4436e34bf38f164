#include "common/backend/cuda/repack.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/backend/cuda/kernels/matrix.h"
#include "common/tensor/block_fields.h"

namespace plexus::cuda {
namespace {

// A block's entry in the plane of scales.
template <typename Block>
auto ScalesOf(const Block& block) {
  if constexpr (requires { block.min_scale; }) {
    // These types subtract their min, and flipping an FP16 sign is exact.
    return std::array{block.scale, static_cast<uint16_t>(block.min_scale ^ 0x8000)};
  } else if constexpr (requires { block.min; }) {
    return std::array{block.scale, block.min};
  } else if constexpr (requires { block.bias; }) {
    return std::array{block.scale, block.bias};
  } else {
    return std::array{block.scale};
  }
}

// A unit's entry in the plane of subs.
template <typename Block>
std::array<int8_t, 2> SubsOf(const Block& block, int unit) {
  const auto pair = [](int8_t first, int8_t second) { return std::array{first, second}; };
  if constexpr (requires { block.min_scale; }) {
    return pair(SubScale(block, unit), SubMin(block, unit));
  } else if constexpr (requires { block.sub_scales; }) {
    return pair(block.sub_scales[2 * unit], block.sub_scales[2 * unit + 1]);
  } else {
    return pair(SubScale(block, unit), SubScale(block, unit));
  }
}

// Writes entry `index` of a plane.
template <typename Entry>
void Put(const Entry& entry, int64_t index, std::byte* plane) {
  std::memcpy(plane + index * sizeof(Entry), &entry, sizeof(Entry));
}

template <DType kType>
void PutCodes(const std::array<uint8_t, kUnitValues>& codes, int unit, int units, std::byte* out) {
  constexpr Format kFormat = FormatOf(kType);
  if constexpr (kFormat.bits == 8) return Put(codes, unit, out);
  uint32_t quads[8];
  std::memcpy(quads, codes.data(), sizeof(quads));
  std::array<uint32_t, 4> low;
  for (int i = 0; i < 4; ++i) low[i] = (quads[i] & 0x0F0F0F0F) | (quads[4 + i] & 0x0F0F0F0F) << 4;
  Put(low, unit, out);
  for (int word = 0; word < kFormat.high_words(); ++word) {
    uint32_t high = 0;
    for (int i = 0; i < 8; ++i) high |= (quads[i] >> (4 + word) & 0x01010101) << i;
    Put(high, unit * kFormat.high_words() + word, out + kFormat.high_at(units));
  }
}

template <DType kType, typename Block>
void Repack(const std::byte* stored, int cols, std::byte* out) {
  constexpr Format kFormat = FormatOf(kType);
  constexpr int kBlockUnits = Block::kValues / kUnitValues;
  static_assert(kFormat.block_values == Block::kValues);
  static_assert(kFormat.scale_bytes() == sizeof(ScalesOf(Block())));
  const int units = cols / kUnitValues;
  for (int index = 0; index < cols / Block::kValues; ++index) {
    const Block& block = reinterpret_cast<const Block*>(stored)[index];
    Put(ScalesOf(block), index, out + kFormat.scales_at(units));
    for (int sub = 0; sub < kBlockUnits; ++sub) {
      const int unit = index * kBlockUnits + sub;
      std::array<uint8_t, kUnitValues> codes;
      // Unsigned codes of eight bits are moved down, to become signed.
      for (int i = 0; i < kUnitValues; ++i) {
        codes[i] = Code(block, sub, i) + std::min(kFormat.zero, 0);
      }
      PutCodes<kType>(codes, unit, units, out);
      if constexpr (kFormat.has_subs()) Put(SubsOf(block, sub), unit, out + kFormat.subs_at(units));
    }
  }
}

}  // namespace

void RepackRow(DType type, const std::byte* stored, int cols, std::byte* out) {
  using enum DType;
  switch (type) {
    case kF32:
    case kF16:
    case kBF16:
      std::copy_n(stored, ByteSize(type, cols), out);
      return;
    case kQ14:
      return Widen(type, stored, std::span(reinterpret_cast<float*>(out), cols));
    case kQ8_0:
      return Repack<kQ8_0, BlockQ8_0>(stored, cols, out);
    case kQ4_0:
      return Repack<kQ4_0, BlockQ4_0>(stored, cols, out);
    case kQ4_1:
      return Repack<kQ4_1, BlockQ4_1>(stored, cols, out);
    case kQ5_0:
      return Repack<kQ5_0, BlockQ5_0>(stored, cols, out);
    case kQ5_1:
      return Repack<kQ5_1, BlockQ5_1>(stored, cols, out);
    case kQ4_K:
      return Repack<kQ4_K, BlockQ4_K>(stored, cols, out);
    case kQ5_K:
      return Repack<kQ5_K, BlockQ5_K>(stored, cols, out);
    case kQ6_K:
      return Repack<kQ6_K, BlockQ6_K>(stored, cols, out);
    case kIQ4_NL:
      return Repack<kIQ4_NL, BlockIQ4_NL>(stored, cols, out);
    case kIQ4_XS:
      return Repack<kIQ4_XS, BlockIQ4_XS>(stored, cols, out);
    case kAffine4:
      return Repack<kAffine4, BlockAffine4>(stored, cols, out);
    case kAffine8:
      return Repack<kAffine8, BlockAffine8>(stored, cols, out);
  }
}

}  // namespace plexus::cuda
