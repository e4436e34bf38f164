#pragma once

#include <memory>

#include "common/models/layers/tower.h"
#include "common/models/layers/weights.h"

namespace plexus::gemma4 {

// From mel frames, [frames, bins], to one row for every four of them. `weights` are the model's.
std::unique_ptr<Tower> LoadAudioTower(const Weights& weights, const AudioRecipe& recipe,
                                      int decoder_hidden);

}  // namespace plexus::gemma4
