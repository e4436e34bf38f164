#pragma once

#include <memory>

#include "common/models/layers/pass.h"
#include "common/models/layers/weights.h"

namespace plexus {

// The layers of a decoder with one residual stream: Llama and Gemma 4.
std::unique_ptr<LayerStack> LoadDenseStack(const Weights& weights, const DecoderRecipe& recipe);

}  // namespace plexus
