#include "common/models/layers/per_layer_inputs.h"

#include <cmath>
#include <numbers>

namespace plexus {

PerLayerInputs::PerLayerInputs(const Weights& weights, const DecoderRecipe& recipe)
    : projection_(weights.LinearOf("per_layer_model_projection", recipe.ple_width(), recipe.hidden,
                                   Tolerance::kLow)),
      norm_(weights.NormOf("per_layer_projection_norm", recipe.ple.dim, recipe.norm_epsilon)) {
  const StoredTensor* table =
      weights.Stored("embed_tokens_per_layer.weight", {recipe.ple.vocab_size, recipe.ple_width()});
  if (table != nullptr) table_ = *table;
}

absl::Status PerLayerInputs::ReadRow(int64_t row, std::span<float> out) const {
  CHECK(row >= 0 && row < table_.shape[0] && std::ssize(out) == table_.shape[1]);
  return ReadValues(table_, row * std::ssize(out), out);
}

void PerLayerInputs::Apply(const Pass& pass, ConstView embeddings, ConstView table_rows,
                           TensorView ple) const {
  const int dim = pass.recipe.ple.dim;
  pass.ops.MatMul(embeddings, projection_, ple);
  pass.ops.Scale(1 / std::sqrt(pass.recipe.hidden), ple);
  pass.ops.RmsNorm(ple.Reshape(dim), norm_, ple.Reshape(dim));
  pass.ops.AddScaled(table_rows, std::sqrt(dim), ple);
  pass.ops.Scale(1 / std::numbers::sqrt2, ple);
}

PerLayerGate::PerLayerGate(const Weights& weights, const DecoderRecipe& recipe, int layer)
    : layer_(layer),
      gate_(weights.LinearOf("per_layer_input_gate", recipe.ple.dim, recipe.hidden,
                             Tolerance::kHigh)),
      projection_(weights.LinearOf("per_layer_projection", recipe.hidden, recipe.ple.dim,
                                   Tolerance::kHigh)),
      norm_(weights.NormOf("post_per_layer_input_norm", recipe.hidden, recipe.norm_epsilon)) {}

void PerLayerGate::AddTo(const Pass& pass, ConstView x, TensorView y) const {
  const TensorView gated = pass.inner(0, pass.recipe.ple.dim);
  pass.ops.GatedMatMul(x, gate_, pass.recipe.activation, pass.PerLayerInput(layer_), gated);
  pass.ops.MatMul(gated, projection_, pass.branch());
  for (int64_t first = 0; first < y.cols(); first += x.cols()) {
    pass.ops.AddRmsNorm(pass.branch(), norm_, y.Cols(first, x.cols()));
  }
}

}  // namespace plexus
