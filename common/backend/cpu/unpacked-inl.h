// A quantised format with nothing left to unpack, for weights that many tiles will read from the
// cache. Compiled once for each target.
#if defined(PLEXUS_CPU_UNPACKED_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PLEXUS_CPU_UNPACKED_INL_H_
#undef PLEXUS_CPU_UNPACKED_INL_H_
#else
#define PLEXUS_CPU_UNPACKED_INL_H_
#endif

#include "common/backend/cpu/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plexus::cpu::HWY_NAMESPACE {

// A unit holds what each function of `Packed` returns, a vector apiece, in the order of use.
template <typename Packed>
struct UnpackedWithoutMin {
  static constexpr int64_t kValues = Packed::kValues;
  static constexpr int64_t kSubBlocks = Packed::kSubBlocks;
  static constexpr int64_t kQuads = Packed::kQuads;
  static constexpr int kBits = Packed::kBits;
  static constexpr int kZero = Packed::kZero;

  static constexpr int64_t kSubWords = kQuads + (kSubBlocks > 1 ? 1 : 0);
  static constexpr int64_t kScaleAt = kSubBlocks * kSubWords;
  static constexpr int64_t kMinPairs = HasMin<Packed> ? kSubBlocks / 2 : 0;
  static constexpr int64_t kMinAt = kScaleAt + 1 + kMinPairs;
  static constexpr int64_t kUnitBytes = (kMinAt + (HasMin<Packed> ? 1 : 0)) * kVectorBytes;

  static HWY_INLINE VU Codes(const std::byte* unit, int sub, int quad) {
    return Word(unit + sub * kSubWords * kVectorBytes, quad);
  }
  static HWY_INLINE VH TwinSubScale(const std::byte* unit, int sub) {
    return hn::BitCast(DH(), Codes(unit, sub, kQuads));
  }
  static HWY_INLINE VF Scale(const std::byte* unit) {
    return hn::BitCast(DF(), Word(unit, kScaleAt));
  }

  static void Unpack(const std::byte* packed, int64_t units, std::byte* out) {
    auto* next = reinterpret_cast<uint32_t*>(out);
    const auto put = [&](auto vector) HWY_ATTR {
      hn::StoreU(hn::BitCast(DU(), vector), DU(), next);
      next += kLanes;
    };
    for (int64_t i = 0; i < units; ++i, packed += Packed::kUnitBytes) {
      for (int sub = 0; sub < kSubBlocks; ++sub) {
        PLEXUS_UNROLL
        for (int quad = 0; quad < kQuads; ++quad) put(Packed::Codes(packed, sub, quad));
        if constexpr (kSubBlocks > 1) put(Packed::TwinSubScale(packed, sub));
      }
      put(Packed::Scale(packed));
      if constexpr (kMinPairs > 0) {
        for (int pair = 0; pair < kMinPairs; ++pair) put(Packed::SubMinPair(packed, pair));
      }
      if constexpr (HasMin<Packed>) put(Packed::Min(packed));
    }
  }
};

template <typename Packed>
struct Unpacked : UnpackedWithoutMin<Packed> {};

template <HasMin Packed>
struct Unpacked<Packed> : UnpackedWithoutMin<Packed> {
  static HWY_INLINE VH SubMinPair(const std::byte* unit, int pair) {
    return hn::BitCast(DH(), Word(unit, Unpacked::kScaleAt + 1 + pair));
  }
  static HWY_INLINE VF Min(const std::byte* unit) {
    return hn::BitCast(DF(), Word(unit, Unpacked::kMinAt));
  }
};

}  // namespace plexus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
