#include "common/models/layers/dense_stack.h"

#include <optional>
#include <vector>

#include "common/models/layers/attention.h"
#include "common/models/layers/mlp.h"
#include "common/models/layers/per_layer_inputs.h"

namespace plexus {
namespace {

struct DenseLayer {
  SelfAttention attention;
  GatedMlp mlp;
  Norm pre_attention_norm;
  Norm pre_mlp_norm;
  std::optional<Norm> post_attention_norm;
  std::optional<Norm> post_mlp_norm;
  std::optional<PerLayerGate> ple_gate;
  std::optional<float> output_scale;
};

DenseLayer LoadLayer(const Weights& weights, const DecoderRecipe& recipe, int index) {
  const auto norm = [&](std::string_view name) {
    return weights.NormOf(name, recipe.hidden, recipe.norm_epsilon);
  };
  DenseLayer layer{.attention = {weights.In("self_attn."), recipe, index},
                   .mlp = {weights.In("mlp."), recipe, index},
                   .pre_attention_norm = norm("input_layernorm")};
  if (recipe.branch_norms) {
    layer.post_attention_norm = norm("post_attention_layernorm");
    layer.pre_mlp_norm = norm("pre_feedforward_layernorm");
    layer.post_mlp_norm = norm("post_feedforward_layernorm");
  } else {
    layer.pre_mlp_norm = norm("post_attention_layernorm");
  }
  if (recipe.ple.dim != 0) layer.ple_gate.emplace(weights, recipe, index);
  if (recipe.layer_scalars) layer.output_scale = weights.Scalar("layer_scalar");
  return layer;
}

// x += the pass's branch, normalised if the recipe has a norm there.
void AddBranch(const Pass& pass, const std::optional<Norm>& norm, TensorView x) {
  if (norm) return pass.ops.AddRmsNorm(pass.branch(), *norm, x);
  pass.ops.AddScaled(pass.branch(), 1, x);
}

class DenseStack : public LayerStack {
 public:
  DenseStack(const Weights& weights, const DecoderRecipe& recipe) {
    for (int i = 0; i < std::ssize(recipe.layers); ++i) {
      layers_.push_back(LoadLayer(weights.In("layers.", i, "."), recipe, i));
    }
  }

  // The stream is the hidden state itself.
  void Expand(const Pass& /*pass*/, TensorView /*x*/) const override {}
  void Collapse(const Pass& /*pass*/, TensorView /*x*/) const override {}

  void StoreKv(const Pass& pass, int index, ConstView x) const override {
    pass.ops.RmsNorm(x, layers_[index].pre_attention_norm, pass.normed());
    layers_[index].attention.StoreKv(pass, pass.normed());
  }

  void Layer(const Pass& pass, int index, TensorView x) const override {
    const DenseLayer& layer = layers_[index];

    // x += norm(attention(norm(x)))
    pass.ops.RmsNorm(x, layer.pre_attention_norm, pass.normed());
    layer.attention.Apply(pass, pass.normed(), pass.branch());
    AddBranch(pass, layer.post_attention_norm, x);

    // x += norm(mlp(norm(x)))
    pass.ops.RmsNorm(x, layer.pre_mlp_norm, pass.normed());
    layer.mlp.Apply(pass, pass.normed(), pass.branch());
    AddBranch(pass, layer.post_mlp_norm, x);

    if (layer.ple_gate) layer.ple_gate->AddTo(pass, x, x);
    if (layer.output_scale) pass.ops.Scale(*layer.output_scale, x);
  }

 private:
  std::vector<DenseLayer> layers_;
};

}  // namespace

std::unique_ptr<LayerStack> LoadDenseStack(const Weights& weights, const DecoderRecipe& recipe) {
  return std::make_unique<DenseStack>(weights, recipe);
}

}  // namespace plexus
