#pragma once

#include <memory>

#include "common/models/layers/tower.h"
#include "common/models/recipe/model.h"

namespace plexus {

// Each loads one of the model's towers into `arena`, which must outlive it.
absl::StatusOr<std::unique_ptr<Tower>> LoadTower(const Model& model, const AudioRecipe& recipe,
                                                 Arena& arena);
absl::StatusOr<std::unique_ptr<Tower>> LoadTower(const Model& model, const VisionRecipe& recipe,
                                                 Arena& arena);

}  // namespace plexus
