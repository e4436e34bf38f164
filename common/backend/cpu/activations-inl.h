// Activation functions on vectors. Compiled once for each target.
#if defined(PLEXUS_CPU_ACTIVATIONS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PLEXUS_CPU_ACTIVATIONS_INL_H_
#undef PLEXUS_CPU_ACTIVATIONS_INL_H_
#else
#define PLEXUS_CPU_ACTIVATIONS_INL_H_
#endif

#include <numbers>

#include "common/backend/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plexus::cpu::HWY_NAMESPACE {

// numerator * sigmoid(x)
HWY_INLINE VF TimesSigmoid(VF numerator, VF x) {
  const VF quotient = hn::Div(numerator, hn::Add(Splat(1), Exponential(hn::Neg(x))));
  // Below this, the exponential leaves FP32's range.
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-87)), quotient);
}

HWY_INLINE VF Apply(Activation activation, VF x) {
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kGelu: {
      // (1 + tanh(z)) / 2 is sigmoid(2z).
      constexpr float kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      const VF slope = hn::MulAdd(hn::Mul(x, x), Splat(kLinear * 0.044715F), Splat(kLinear));
      return TimesSigmoid(x, hn::Mul(x, slope));
    }
    case Activation::kSilu:
      return TimesSigmoid(x, x);
    case Activation::kSigmoid:
      return TimesSigmoid(Splat(1), x);
    case Activation::kRelu:
      return Clamp(x, {0, kInfinity});
    case Activation::kTanh:
      return hn::Tanh(DF(), x);
  }
  return x;
}

}  // namespace plexus::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
