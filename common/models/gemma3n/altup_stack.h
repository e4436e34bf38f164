#pragma once

#include <memory>

#include "common/models/layers/pass.h"
#include "common/models/layers/weights.h"

namespace plexus::gemma3n {

// Gemma 3n's layers. `weights` are the backbone's.
std::unique_ptr<LayerStack> LoadAltUpStack(const Weights& weights, const DecoderRecipe& recipe,
                                           const AltUpSpec& spec);

}  // namespace plexus::gemma3n
