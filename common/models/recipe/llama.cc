// Llama, and Qwen3, which adds a norm to each head of its queries and keys.
#include <cmath>

#include "common/models/recipe/decoder_config.h"
#include "common/models/recipe/families.h"

namespace plexus {
namespace {

// An unset `usual_head_dim` divides the width among the heads.
DecoderRecipe ReadDecoder(const Config& config, std::optional<int> usual_head_dim) {
  config["mlp_bias"].RefuseIfSet();
  config["rope_interleaved"].RefuseIfSet();
  if (config["partial_rotary_factor"].Number(1) != 1) config["partial_rotary_factor"].RefuseIfSet();

  DecoderRecipe decoder = ReadDecoderSizes(config);
  decoder.prefix = "model.";
  decoder.activation = ReadActivation(config["hidden_act"], "silu");
  decoder.tied_head = config["tie_word_embeddings"].Flag(false);

  const int head_dim =
      ReadHeadDim(config["head_dim"], usual_head_dim.value_or(decoder.hidden / decoder.heads));
  decoder.score_scale = 1 / std::sqrt(static_cast<double>(head_dim));
  const int rope = AddRope(config["rope_scaling"].Or(config["rope_parameters"]),
                           config["rope_theta"].Positive(1e4), head_dim, decoder);
  for (LayerSpec& layer : decoder.layers) {
    layer.head_dim = head_dim;
    layer.kv_heads = ReadKvHeads(config["num_key_value_heads"], decoder.heads, decoder.heads);
    layer.rope = rope;
    layer.mlp_width = config["intermediate_size"].Int();
  }
  return decoder;
}

}  // namespace

Recipe LlamaRecipe(const ConfigFiles& files) {
  return {.family = "llama", .decoder = ReadDecoder(files.model, std::nullopt)};
}

Recipe Qwen3Recipe(const ConfigFiles& files) {
  files.model["use_sliding_window"].RefuseIfSet();
  Recipe recipe{.family = "qwen3", .decoder = ReadDecoder(files.model, 128)};
  recipe.decoder.query_key_norms = true;
  return recipe;
}

}  // namespace plexus
