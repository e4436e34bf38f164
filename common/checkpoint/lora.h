#pragma once

#include <filesystem>
#include <string>

#include "common/checkpoint/stored_tensor.h"
#include "common/tensor/precision.h"

namespace plexus {

// Merges the LoRA adapter that PEFT saved in `folder` into `tensors`, and returns its fingerprint.
// The sums are made as the tensors are read. They are F32 for exact precision, and otherwise have
// their tensor's type, or Q8_0 if that is quantised. Refuses by name what cannot be merged.
absl::StatusOr<std::string> MergeLora(const std::filesystem::path& folder, Precision precision,
                                      TensorIndex& tensors);

}  // namespace plexus
