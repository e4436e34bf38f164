#include "common/models/recipe/decoder_config.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace plexus {
namespace {

// Llama 3.1 slows the waves that are longer than its first context, and blends those near it.
void ScaleAsLlama3(const Config& parameters, std::vector<float>& frequencies) {
  const double factor = parameters["factor"].Positive();
  const double low = parameters["low_freq_factor"].Positive();
  const double high = parameters["high_freq_factor"].Positive();
  const double context = parameters["original_max_position_embeddings"].Int();
  if (high <= low) return parameters["high_freq_factor"].Refuse("it must exceed low_freq_factor");
  for (float& frequency : frequencies) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double unscaled = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    frequency = (1 - unscaled) * frequency / factor + unscaled * frequency;
  }
}

// GGUF's form of every scaling. A huge divisor marks a pair that does not turn.
void Divide(const Config& list, std::vector<float>& frequencies) {
  constexpr float kStill = 1e29;
  const std::vector<Config> divisors = list.Items();
  if (divisors.size() != frequencies.size()) return list.Refuse("it must list each pair of lanes");
  for (size_t i = 0; i < divisors.size(); ++i) {
    const float divisor = divisors[i].Positive();
    frequencies[i] = divisor < kStill ? frequencies[i] / divisor : 0;
  }
}

std::vector<float> RopeFrequencies(const Config& parameters, double theta, int head_dim) {
  std::vector<float> frequencies(head_dim / 2);
  for (int i = 0; i < head_dim / 2; ++i) {
    // Each step is rounded to FP32, as in transformers: far into a prompt the last bit shows.
    const float exponent = static_cast<float>(2 * i) / static_cast<float>(head_dim);
    frequencies[i] = 1 / static_cast<float>(std::pow(theta, exponent));
  }

  const Config type = parameters["rope_type"].Or(parameters["type"]);
  const Config share = parameters["partial_rotary_factor"];
  const std::string name = type.String("default");
  if (name != "default" && name != "linear" && name != "llama3" && name != "proportional") {
    type.Refuse("Plexus implements only default, linear, llama3 and proportional");
  }
  if (name == "proportional") {
    // Only the first pairs turn, and they keep the frequencies of a whole head.
    if (share.Number(1) > 1) share.Refuse("it must be at most 1");
    const double turning = std::min(share.Number(1), 1.0) * head_dim / 2;
    std::fill(frequencies.begin() + static_cast<int>(turning), frequencies.end(), 0.0F);
  } else if (share.Number(1) != 1) {
    share.Refuse("Plexus implements that only for proportional RoPE");
  }

  if (name == "linear" || name == "proportional") {
    const float factor = parameters["factor"].Positive(1);
    for (float& frequency : frequencies) frequency /= factor;
  } else if (name == "llama3") {
    ScaleAsLlama3(parameters, frequencies);
  }
  if (const Config divisors = parameters["frequency_divisors"]; divisors.present()) {
    Divide(divisors, frequencies);
  }
  return frequencies;
}

}  // namespace

DecoderRecipe ReadDecoderSizes(const Config& config) {
  config["attention_bias"].RefuseIfSet();
  DecoderRecipe recipe;
  recipe.vocab_size = config["vocab_size"].Int();
  recipe.context_length = config["max_position_embeddings"].Int({}, {2, Config::kSize.max});
  recipe.hidden = config["hidden_size"].Int();
  recipe.heads = config["num_attention_heads"].Int({}, kHeadCounts);
  recipe.norm_epsilon = config["rms_norm_eps"].Positive(1e-6);
  recipe.layers.resize(config["num_hidden_layers"].Int({}, kLayerCounts));
  for (int i = 0; i < std::ssize(recipe.layers); ++i) recipe.layers[i].kv_layer = i;
  return recipe;
}

Activation ReadActivation(const Config& name, std::string_view fallback) {
  const std::string text = name.String(fallback);
  if (text == "gelu_pytorch_tanh" || text == "gelu_new") return Activation::kGelu;
  if (text != "silu" && text != "swish") {
    name.Refuse("Plexus implements only gelu_pytorch_tanh and silu");
  }
  return Activation::kSilu;
}

int ReadHeadDim(const Config& size, int fallback) {
  const int head_dim = size.Int(fallback, {2, 4096});
  if (head_dim >= 2 && head_dim <= 4096 && head_dim % 2 == 0) return head_dim;
  size.Refuse("a head's size must be even, from 2 to 4096");
  return 2;
}

int ReadKvHeads(const Config& count, int fallback, int heads) {
  const int kv_heads = count.Int(fallback, kHeadCounts);
  if (heads % kv_heads != 0) count.Refuse(absl::StrFormat("it must divide the %d heads", heads));
  return kv_heads;
}

int AddRope(const Config& parameters, double theta, int head_dim, DecoderRecipe& recipe) {
  const std::vector<float> frequencies =
      RopeFrequencies(parameters, parameters["rope_theta"].Positive(theta), head_dim);
  auto& known = recipe.rope_frequencies;
  const auto index = std::ranges::find(known, frequencies) - known.begin();
  if (index == std::ssize(known)) known.push_back(frequencies);
  return index;
}

void ReadLayerTypes(const Config& config, DecoderRecipe& recipe) {
  recipe.window = config["sliding_window"].Int();
  const std::vector<Config> types = config["layer_types"].Items();
  if (types.size() != recipe.layers.size()) {
    return config["layer_types"].Refuse(
        absl::StrFormat("it must list the type of each of the %d layers", recipe.layers.size()));
  }
  for (size_t i = 0; i < types.size(); ++i) {
    recipe.layers[i].sliding = types[i].String() == "sliding_attention";
    if (!recipe.layers[i].sliding && types[i].String() != "full_attention") {
      types[i].Refuse("it must be sliding_attention or full_attention");
    }
  }
}

void ShareKv(const Config& shared, DecoderRecipe& recipe) {
  const int count = std::ssize(recipe.layers);
  const int owners = count - shared.Int(0, {0, count - 1});
  for (int i = owners; i < count; ++i) {
    LayerSpec& layer = recipe.layers[i];
    int source = owners - 1;
    while (source >= 0 && recipe.layers[source].sliding != layer.sliding) --source;
    if (source < 0 || recipe.layers[source].head_dim != layer.head_dim ||
        recipe.layers[source].kv_heads != layer.kv_heads) {
      return shared.Refuse(
          absl::StrFormat("layer %d then has no layer of its own type and size to share with", i));
    }
    layer.kv_layer = source;
  }
}

}  // namespace plexus
