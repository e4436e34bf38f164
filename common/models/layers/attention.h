#pragma once

#include "common/models/layers/pass.h"
#include "common/models/layers/weights.h"

namespace plexus {

// One layer's causal self-attention. A layer that borrows keys and values has only queries.
class SelfAttention {
 public:
  // `weights` are the layer's "self_attn.".
  SelfAttention(const Weights& weights, const DecoderRecipe& recipe, int layer);

  // Stores the keys and values of `x`, [rows, hidden].
  void StoreKv(const Pass& pass, ConstView x) const;

  // y = attention(x), after storing keys and values if the layer has its own.
  void Apply(const Pass& pass, ConstView x, TensorView y) const;

 private:
  int layer_;
  Linear query_;
  Linear key_;
  Linear value_;
  Linear output_;
  Norm query_norm_;
  Norm key_norm_;
};

}  // namespace plexus
