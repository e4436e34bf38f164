// The parts of a config that families spell alike.
#pragma once

#include <vector>

#include "common/checkpoint/config.h"
#include "common/models/recipe/recipe.h"

namespace plexus {

inline constexpr Config::Range kLayerCounts = {1, 1024};
inline constexpr Config::Range kHeadCounts = {1, 1024};

// The sizes that every decoder has, with as many blank layers as it needs.
DecoderRecipe ReadDecoderSizes(const Config& config);

Activation ReadActivation(const Config& name, std::string_view fallback);

// A head size, which RoPE needs to be even.
int ReadHeadDim(const Config& size, int fallback);

// A number of KV heads, which must divide the query heads.
int ReadKvHeads(const Config& count, int fallback, int heads);

// The frequencies for a head of `head_dim`, from the parameters of one kind of layer. Adds them to
// the recipe unless they are there, and returns their index.
int AddRope(const Config& parameters, double theta, int head_dim, DecoderRecipe& recipe);

// Sets which layers slide, from "layer_types".
void ReadLayerTypes(const Config& config, DecoderRecipe& recipe);

// Makes the last `shared` layers read the keys of the last earlier layer of their own type.
void ShareKv(const Config& shared, DecoderRecipe& recipe);

}  // namespace plexus
