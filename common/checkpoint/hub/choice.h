#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace plexus {

// The files of a repository that Plexus reads. All are plain names.
struct ChosenFiles {
  std::vector<std::string> names;  // Settings before weights.
  // Of a GGUF model, the first part of each. Empty for none.
  std::string gguf;
  std::string projector;
};

// A `variant` picks the GGUF file whose name ends with it, and a projector. Without one,
// safetensors go first, then the only GGUF file, then Q4_K_M. Fails if no files make a model.
absl::StatusOr<ChosenFiles> ChooseModelFiles(std::span<const std::string> files,
                                             std::string_view variant);

}  // namespace plexus
