#pragma once

namespace plexus {

enum class Precision {
  // FP32 activations and KV cache; weights are widened as stored.
  kExact,
  // int8 activations for quantised weights, BF16 ones for BF16 weights where the processor
  // multiplies them, and a saturated FP16 KV cache. Norms and sums stay in FP32.
  kFast,
};

inline int KvValueBytes(Precision precision) { return precision == Precision::kExact ? 4 : 2; }

}  // namespace plexus
