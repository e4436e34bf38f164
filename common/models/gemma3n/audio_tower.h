#pragma once

#include <memory>

#include "common/models/layers/tower.h"
#include "common/models/layers/weights.h"

namespace plexus::gemma3n {

// `weights` are the whole model's.
std::unique_ptr<Tower> LoadAudioTower(const Weights& weights, const AudioRecipe& recipe,
                                      int decoder_hidden);

}  // namespace plexus::gemma3n
