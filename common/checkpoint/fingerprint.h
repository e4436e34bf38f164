#pragma once

#include <string>
#include <string_view>

#include "common/checkpoint/stored_tensor.h"

namespace plexus {

// A hash, in hex, of `settings` and of every tensor's name, type, shape and a sample of its bytes.
// Reading all the bytes would slow the start. How the tensors are divided among files is left out.
absl::StatusOr<std::string> Fingerprint(const TensorIndex& tensors, std::string_view settings);

}  // namespace plexus
