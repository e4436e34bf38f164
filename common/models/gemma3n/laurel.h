#pragma once

#include "common/models/layers/pass.h"
#include "common/models/layers/weights.h"

namespace plexus::gemma3n {

// The learned augmented residual layer (LAuReL): a low-rank branch beside attention.
class Laurel {
 public:
  // `weights` are the layer's "laurel.".
  Laurel(const Weights& weights, const DecoderRecipe& recipe, int rank);

  // y += x + norm(right(left(x)))
  void AddTo(const Pass& pass, ConstView x, TensorView y) const;

 private:
  Linear left_;
  Linear right_;
  Norm norm_;
};

}  // namespace plexus::gemma3n
