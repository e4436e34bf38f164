#include "load-tests/ceilings.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "load-tests/ceilings.cc"
#include "hwy/foreach_target.h"
// Highway's own headers must come after foreach_target.h.
#include "common/backend/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plexus::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_INLINE auto As(VI vector) {
  return hn::BitCast(hn::Repartition<T, DF>(), vector);
}

// Runs independent chains of `step`, each of which makes `products` in every lane.
template <typename Step>
int64_t Chains(int products, const Step& step) {
  constexpr int kChains = 12;
  constexpr int64_t kSteps = 1 << 22;
  VI sums[kChains];
  PLEXUS_UNROLL
  for (int c = 0; c < kChains; ++c) sums[c] = hn::Zero(DI());
  VI input = hn::Zero(DI());
  for (int64_t i = 0; i < kSteps; ++i) {
    PLEXUS_UNROLL
    for (int c = 0; c < kChains; ++c) {
      Settle(input);
      sums[c] = step(input, sums[c]);
      Settle(sums[c]);
    }
  }
  PLEXUS_UNROLL
  for (int c = 0; c < kChains; ++c) hwy::PreventElision(hn::GetLane(sums[c]));
  return 2 * kSteps * kChains * kLanes * products;
}

template <typename T, typename D>
HWY_INLINE VI AddPairs(D wide, VI x, VI sum) {
  auto odd = hn::Zero(wide);
  const auto even =
      hn::ReorderWidenMulAccumulate(wide, As<T>(x), As<T>(x), hn::BitCast(wide, sum), odd);
  return hn::BitCast(DI(), hn::RearrangeToOddPlusEven(even, odd));
}

}  // namespace

int64_t Multiply(Arithmetic arithmetic) {
  switch (arithmetic) {
    case Arithmetic::kF32:
      break;
    case Arithmetic::kBF16:
      return Chains(2,
                    [](VI x, VI sum) HWY_ATTR { return AddPairs<hwy::bfloat16_t>(DF(), x, sum); });
    case Arithmetic::kInt16:
      return Chains(2, [](VI x, VI sum) HWY_ATTR { return AddPairs<int16_t>(DI(), x, sum); });
    case Arithmetic::kInt8:
      return Chains(4, [](VI x, VI sum) HWY_ATTR {
        if constexpr (kFusedDots) {
          return hn::SumOfMulQuadAccumulate(DI(), As<uint8_t>(x), As<int8_t>(x), sum);
        }
        const hn::Repartition<int16_t, DF> halves;
        const auto pairs = hn::SatWidenMulPairwiseAdd(halves, As<uint8_t>(x), As<int8_t>(x));
        return hn::BitCast(DI(), hn::Add(pairs, As<int16_t>(sum)));
      });
  }
  return Chains(1, [](VI x, VI sum) HWY_ATTR {
    return hn::BitCast(DI(), hn::MulAdd(As<float>(x), As<float>(x), As<float>(sum)));
  });
}

void Read(std::span<const std::byte> memory) {
  constexpr int kStreams = 4;
  const auto* words = reinterpret_cast<const int32_t*>(memory.data());
  const int64_t length = std::ssize(memory) / sizeof(int32_t) / kStreams;
  VI sum = hn::Zero(DI());
  for (int64_t i = 0; i < length; i += kLanes) {
    PLEXUS_UNROLL
    for (int s = 0; s < kStreams; ++s) sum = hn::Xor(sum, hn::LoadU(DI(), words + s * length + i));
  }
  hwy::PreventElision(hn::ReduceSum(DI(), sum));
}

}  // namespace plexus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plexus {
namespace cpu {
HWY_EXPORT(Multiply);
HWY_EXPORT(Read);
int64_t BestMultiply(Arithmetic arithmetic) { return HWY_DYNAMIC_DISPATCH(Multiply)(arithmetic); }
void BestRead(std::span<const std::byte> memory) { HWY_DYNAMIC_DISPATCH(Read)(memory); }
}  // namespace cpu

int64_t MultiplyFlatOut(Arithmetic arithmetic) { return cpu::BestMultiply(arithmetic); }

void ReadFlatOut(std::span<const std::byte> memory) { cpu::BestRead(memory); }

}  // namespace plexus
#endif
