#include <bit>

#include "common/tensor/blocks.h"
#include "hwy/base.h"

namespace plexus {

float HalfToFloat(uint16_t half) {
  // Highway's portable conversion has no infinities or NaNs, and a damaged weight must stay one.
  if ((half & 0x7C00) == 0x7C00) {
    return std::bit_cast<float>((half & 0x8000U) << 16 | 0x7F800000U | (half & 0x3FFU) << 13);
  }
  return hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(half));
}

namespace {

// Code `i` of 32 that are laid out as in Q4_0.
int Nibble(const uint8_t* bytes, int i) { return bytes[i % 16] >> i / 16 * 4 & 15; }

int FiveBits(const uint8_t* low, const uint8_t* high, int i) {
  return Nibble(low, i) | (high[i / 8] >> i % 8 & 1) << 4;
}

void Decode(const BlockF32& block, float* value) { *value = block.value; }

void Decode(const BlockF16& block, float* value) { *value = HalfToFloat(block.bits); }

void Decode(const BlockBF16& block, float* value) {
  *value = std::bit_cast<float>(uint32_t{block.bits} << 16);
}

void Decode(const BlockQ8_0& block, float* __restrict values) {
  const float scale = HalfToFloat(block.scale);
  for (int i = 0; i < 32; ++i) values[i] = scale * block.codes[i];
}

void Decode(const BlockQ4_0& block, float* __restrict values) {
  const float scale = HalfToFloat(block.scale);
  for (int i = 0; i < 16; ++i) {
    values[i] = scale * ((block.codes[i] & 15) - 8);
    values[i + 16] = scale * ((block.codes[i] >> 4) - 8);
  }
}

void Decode(const BlockQ6_K& block, float* __restrict values) {
  const float scale = HalfToFloat(block.scale);
  for (int i = 0; i < 256; ++i) {
    const int half = i / 128;
    const int low = block.low[half * 64 + i % 64] >> (i % 128 / 64 * 4) & 15;
    const int high = block.high[half * 32 + i % 32] >> (i % 128 / 32 * 2) & 3;
    const int sub_block = i / 16;
    values[i] = scale * block.sub_scales[sub_block] * ((low | high << 4) - 32);
  }
}

void Decode(const BlockQ4_1& block, float* __restrict values) {
  const float scale = HalfToFloat(block.scale);
  const float min = HalfToFloat(block.min);
  for (int i = 0; i < 32; ++i) values[i] = scale * Nibble(block.codes, i) + min;
}

void Decode(const BlockQ5_0& block, float* __restrict values) {
  const float scale = HalfToFloat(block.scale);
  for (int i = 0; i < 32; ++i) values[i] = scale * (FiveBits(block.low, block.high, i) - 16);
}

void Decode(const BlockQ5_1& block, float* __restrict values) {
  const float scale = HalfToFloat(block.scale);
  const float min = HalfToFloat(block.min);
  for (int i = 0; i < 32; ++i) values[i] = scale * FiveBits(block.low, block.high, i) + min;
}

// Q4_K and Q5_K, given `code(sub-block, i)`.
template <typename Block, typename Code>
void DecodeWithMins(const Block& block, const Code& code, float* __restrict values) {
  const auto factor = [&](int sub, int kind) {
    const int first = block.factors[kind * 4 + sub % 4];
    return sub < 4 ? first & 63 : (block.factors[4 + sub] >> kind * 4 & 15) | first >> 6 << 4;
  };
  for (int sub = 0; sub < 8; ++sub) {
    const float scale = HalfToFloat(block.scale) * factor(sub, 0);
    const float min = HalfToFloat(block.min_scale) * factor(sub, 1);
    for (int i = 0; i < 32; ++i) values[sub * 32 + i] = scale * code(sub, i) - min;
  }
}

void Decode(const BlockQ4_K& block, float* values) {
  const auto code = [&](int sub, int i) {
    return block.codes[sub / 2 * 32 + i] >> sub % 2 * 4 & 15;
  };
  DecodeWithMins(block, code, values);
}

void Decode(const BlockQ5_K& block, float* values) {
  const auto code = [&](int sub, int i) {
    return (block.low[sub / 2 * 32 + i] >> sub % 2 * 4 & 15) | (block.high[i] >> sub & 1) << 4;
  };
  DecodeWithMins(block, code, values);
}

void Decode(const BlockIQ4_NL& block, float* __restrict values) {
  const float scale = HalfToFloat(block.scale);
  for (int i = 0; i < 32; ++i) values[i] = scale * kIq4Levels[Nibble(block.codes, i)];
}

void Decode(const BlockIQ4_XS& block, float* __restrict values) {
  for (int64_t sub = 0; sub < 8; ++sub) {
    const int low = block.sub_scales_low[sub / 2] >> sub % 2 * 4 & 15;
    const int high = block.sub_scales_high >> 2 * sub & 3;
    const float scale = HalfToFloat(block.scale) * ((low | high << 4) - 32);
    for (int i = 0; i < 32; ++i) {
      values[sub * 32 + i] = scale * kIq4Levels[Nibble(block.codes + sub * 16, i)];
    }
  }
}

template <int kBits>
void Decode(const BlockAffine<kBits>& block, float* __restrict values) {
  for (int i = 0; i < 64; ++i) {
    const int code = block.codes[i * kBits / 8] >> i * kBits % 8 & ((1 << kBits) - 1);
    values[i] = block.scale * code + block.bias;
  }
}

void Decode(const BlockQ14& block, float* __restrict values) {
  for (int i = 0; i < BlockQ14::kValues; ++i) values[i] = block.scale * block.codes[i];
}

}  // namespace

template <typename Block>
void DecodeBlocks(const Block* blocks, int64_t count, float* values) {
  for (int64_t i = 0; i < count; ++i) Decode(blocks[i], values + i * Block::kValues);
}

template void DecodeBlocks(const BlockF32*, int64_t, float*);
template void DecodeBlocks(const BlockF16*, int64_t, float*);
template void DecodeBlocks(const BlockBF16*, int64_t, float*);
template void DecodeBlocks(const BlockQ8_0*, int64_t, float*);
template void DecodeBlocks(const BlockQ4_0*, int64_t, float*);
template void DecodeBlocks(const BlockQ4_1*, int64_t, float*);
template void DecodeBlocks(const BlockQ5_0*, int64_t, float*);
template void DecodeBlocks(const BlockQ5_1*, int64_t, float*);
template void DecodeBlocks(const BlockQ4_K*, int64_t, float*);
template void DecodeBlocks(const BlockQ5_K*, int64_t, float*);
template void DecodeBlocks(const BlockQ6_K*, int64_t, float*);
template void DecodeBlocks(const BlockIQ4_NL*, int64_t, float*);
template void DecodeBlocks(const BlockIQ4_XS*, int64_t, float*);
template void DecodeBlocks(const BlockAffine4*, int64_t, float*);
template void DecodeBlocks(const BlockAffine8*, int64_t, float*);
template void DecodeBlocks(const BlockQ14*, int64_t, float*);

}  // namespace plexus
