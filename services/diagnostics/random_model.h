// Models with the shapes of real ones, and weights that are made up as they load.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/models/recipe/model.h"

namespace plexus::diagnostics {

std::vector<std::string> RandomModelNames();

// The same name always gives the same weights, in BF16. The model has both towers and no tokenizer.
absl::StatusOr<Model> RandomModel(std::string_view name, const ModelOptions& options);

}  // namespace plexus::diagnostics
