// Reading the rows that matrix.h describes.
#pragma once

#include <type_traits>
#include <utility>

#include "common/backend/cuda/kernels/matrix.h"
#include "common/backend/cuda/kernels/numbers.cuh"
#include "common/tensor/blocks.h"

namespace plexus::cuda {

// Returns `function(type)`, with the type as a constant.
template <int kIndex = 0, typename Function>
cudaError_t WithType(DType type, const Function& function) {
  if constexpr (kIndex == std::size(kAllDTypes)) {
    return cudaErrorInvalidValue;
  } else {
    constexpr DType kType = kAllDTypes[kIndex];
    if (type == kType) return function(std::integral_constant<DType, kType>());
    return WithType<kIndex + 1>(type, function);
  }
}

// The levels from `first` on, one a byte.
constexpr uint32_t FourLevels(int first) {
  uint32_t word = 0;
  for (int i = 0; i < 4; ++i)
    word |= uint32_t{static_cast<uint8_t>(kIq4Levels[first + i])} << 8 * i;
  return word;
}
template <int kFirst>
inline constexpr uint32_t kFourLevels = FourLevels(kFirst);

__device__ __forceinline__ uint32_t LevelsOf(uint32_t codes) {
  // A selector is four nibbles, and reaches only eight bytes.
  const uint32_t nibbles = __byte_perm(codes | codes >> 4, 0, 0x4420);
  const uint32_t low = __byte_perm(kFourLevels<0>, kFourLevels<4>, nibbles & 0x7777);
  const uint32_t high = __byte_perm(kFourLevels<8>, kFourLevels<12>, nibbles & 0x7777);
  return __byte_perm(low, high, 0x3210 | (nibbles & 0x8888) >> 1);
}

struct Factors {
  float scales[2];  // For each half of the unit.
  float min;
};

// A unit's codes are eight quads: four signed bytes in a word.
struct Unit {
  uint32_t quads[8];
  Factors factors;
};

template <DType kType>
class WeightRow {
 public:
  __device__ __forceinline__ WeightRow(const DeviceMatrix& matrix, int row)
      : row_(matrix.row(row)), units_(matrix.units) {}

  __device__ __forceinline__ Unit LoadUnit(int index) const {
    Unit unit;
    if constexpr (format().bits == 8) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const auto [a, b, c, d] = Load<uint4>(row_, 2 * index + half);
        const uint32_t words[] = {a, b, c, d};
#pragma unroll
        for (int i = 0; i < 4; ++i) unit.quads[4 * half + i] = words[i];
      }
    } else {
      const auto [a, b, c, d] = Load<uint4>(row_, index);
      const uint32_t words[] = {a, b, c, d};
      const uint2 high = LoadHigh(index);
#pragma unroll
      for (int quad = 0; quad < 8; ++quad) unit.quads[quad] = Quad(words[quad % 4], high, quad);
    }
    unit.factors = LoadFactors(index);
    return unit;
  }

  // Exactly the values that Widen gives.
  __device__ __forceinline__ Octet LoadOctet(int index) const {
    if constexpr (kType == DType::kF16) {
      return LoadHalves(row_, index);
    } else if constexpr (kType == DType::kBF16) {
      return LoadBf16s(row_, index);
    } else if constexpr (!format().quantized()) {
      return LoadFloats(row_, index);
    } else {
      const uint2 quads = LoadTwoQuads(index);
      const Factors factors = LoadFactors(index / 4);
      const float scale = index % 4 < 2 ? factors.scales[0] : factors.scales[1];
      Octet x;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const auto code = static_cast<int8_t>((i < 4 ? quads.x : quads.y) >> i % 4 * 8);
        x.at[i] = scale * static_cast<float>(code - format().zero);
        if constexpr (format().has_min) x.at[i] += factors.min;
      }
      return x;
    }
  }

  static constexpr Format format() { return FormatOf(kType); }

 private:
  static __device__ __forceinline__ uint32_t Quad(uint32_t low, uint2 high, int quad) {
    uint32_t codes = low >> quad / 4 * 4 & 0x0F0F0F0F;
    if constexpr (format().bits >= 5) codes |= (high.x >> quad & 0x01010101) << 4;
    if constexpr (format().bits >= 6) codes |= (high.y >> quad & 0x01010101) << 5;
    if constexpr (format().levels) codes = LevelsOf(codes);
    return codes;
  }

  __device__ __forceinline__ uint2 LoadHigh(int unit) const {
    const std::byte* plane = row_ + format().high_at(units_);
    if constexpr (format().high_words() == 2) return Load<uint2>(plane, unit);
    return {format().high_words() == 1 ? Load<uint32_t>(plane, unit) : 0, 0};
  }

  __device__ __forceinline__ uint2 LoadTwoQuads(int octet) const {
    if constexpr (format().bits == 8) return Load<uint2>(row_, octet);
    const auto low = Load<uint2>(row_, octet / 4 * 2 + octet % 2);
    const uint2 high = LoadHigh(octet / 4);
    return {Quad(low.x, high, octet % 4 * 2), Quad(low.y, high, octet % 4 * 2 + 1)};
  }

  __device__ __forceinline__ Factors LoadFactors(int unit) const {
    const std::byte* plane = row_ + format().scales_at(units_);
    const int block = unit / (format().block_values / kUnitValues);
    float2 pair = {0, 0};
    if constexpr (format().scale_bytes() == 8) {
      pair = Load<float2>(plane, block);
    } else if constexpr (format().has_min) {
      const auto both = Load<uint32_t>(plane, block);
      pair = {FromHalf(both), FromHalf(both >> 16)};
    } else {
      pair.x = FromHalf(Load<uint16_t>(plane, block));
    }
    if constexpr (format().has_subs()) {
      const auto subs = Load<char2>(row_ + format().subs_at(units_), unit);
      const float first = pair.x * subs.x;
      return {{first, format().has_min ? first : pair.x * subs.y}, pair.y * subs.y};
    }
    return {{pair.x, pair.x}, pair.y};
  }

  const std::byte* row_;
  int units_;
};

}  // namespace plexus::cuda
