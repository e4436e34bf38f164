// How weights lie in a device's memory.
//
// A row is divided into units of 32 values, the last padded with zeros. Float types are otherwise
// as stored. A quantised row has up to four planes, one after another, so that a lane takes a
// unit's codes in one aligned load and neighbouring lanes read neighbouring bytes:
//
//   codes   For each unit. Of 8 bits: 32 signed bytes. Otherwise the low four bits in 16 bytes, of
//           which byte i has code i in its low half and code i + 16 in its high half.
//   high    For each unit, a word for the fifth bits and one for the sixth. Code i has bit i / 4 of
//           byte i % 4.
//   scales  For each block, its scale and perhaps its min: FP16, or FP32 in a block of 64.
//   subs    For each unit of a block of 256, two signed factors: of the scale and of the min or,
//           without a min, of the scale in each half of the unit.
//
// value = scale * (code - zero) + min
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/base/integers.h"
#include "common/tensor/dtype.h"

namespace plexus::cuda {

inline constexpr int kUnitValues = 32;

struct Format {
  int bits = 0;
  int block_values = 1;
  int zero = 0;
  bool has_min = false;
  bool levels = false;  // Whether a code stands for one of kIq4Levels.

  constexpr bool quantized() const { return block_values > 1; }
  constexpr bool has_subs() const { return block_values == 256; }
  constexpr int high_words() const { return bits < 8 ? bits - 4 : 0; }
  constexpr int scale_bytes() const {
    return quantized() ? (block_values == 64 ? 4 : 2) * (has_min ? 2 : 1) : 0;
  }

  // Where the planes start, in a row of this many units.
  constexpr int high_at(int units) const { return units * 4 * (bits - high_words()); }
  constexpr int scales_at(int units) const { return units * 4 * bits; }
  constexpr int subs_at(int units) const {
    return scales_at(units) + units * kUnitValues / block_values * scale_bytes();
  }
  constexpr int64_t row_bytes(int units) const {
    return RoundUp(subs_at(units) + (has_subs() ? 2 * units : 0), 32);
  }
};

constexpr Format FormatOf(DType type) {
  switch (type) {
    case DType::kF32:
    case DType::kQ14:  // No file has it, so it is simply widened.
      return {.bits = 32};
    case DType::kF16:
    case DType::kBF16:
      return {.bits = 16};
    case DType::kQ8_0:
      return {.bits = 8, .block_values = 32};
    case DType::kQ4_0:
      return {.bits = 4, .block_values = 32, .zero = 8};
    case DType::kQ4_1:
      return {.bits = 4, .block_values = 32, .has_min = true};
    case DType::kQ5_0:
      return {.bits = 5, .block_values = 32, .zero = 16};
    case DType::kQ5_1:
      return {.bits = 5, .block_values = 32, .has_min = true};
    case DType::kQ4_K:
      return {.bits = 4, .block_values = 256, .has_min = true};
    case DType::kQ5_K:
      return {.bits = 5, .block_values = 256, .has_min = true};
    case DType::kQ6_K:
      return {.bits = 6, .block_values = 256, .zero = 32};
    case DType::kIQ4_NL:
      return {.bits = 4, .block_values = 32, .levels = true};
    case DType::kIQ4_XS:
      return {.bits = 4, .block_values = 256, .levels = true};
    case DType::kAffine4:
      return {.bits = 4, .block_values = 64, .has_min = true};
    case DType::kAffine8:
      return {.bits = 8, .block_values = 64, .zero = -128, .has_min = true};
  }
  return {};
}

struct DeviceMatrix {
  constexpr const std::byte* row(int index) const { return data + index * row_bytes; }

  constexpr DeviceMatrix Rows(int first, int count) const {
    return {row(first), row_bytes, count, units, type};
  }

  const std::byte* data = nullptr;
  int64_t row_bytes = 0;
  int rows = 0;
  int units = 0;
  DType type = DType::kF32;
};

}  // namespace plexus::cuda
