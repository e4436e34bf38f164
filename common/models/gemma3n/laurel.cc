#include "common/models/gemma3n/laurel.h"

namespace plexus::gemma3n {

Laurel::Laurel(const Weights& weights, const DecoderRecipe& recipe, int rank)
    : left_(weights.LinearOf("linear_left", rank, recipe.hidden, Tolerance::kLow)),
      right_(weights.LinearOf("linear_right", recipe.hidden, rank, Tolerance::kLow)),
      norm_(weights.NormOf("post_laurel_norm", recipe.hidden, recipe.norm_epsilon)) {}

void Laurel::AddTo(const Pass& pass, ConstView x, TensorView y) const {
  const TensorView low_rank = pass.inner(0, left_.weight->rows);
  pass.ops.MatMul(x, left_, low_rank);
  pass.ops.MatMul(low_rank, right_, pass.branch());
  pass.ops.AddScaled(x, 1, y);
  pass.ops.AddRmsNorm(pass.branch(), norm_, y);
}

}  // namespace plexus::gemma3n
