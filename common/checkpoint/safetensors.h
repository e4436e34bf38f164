#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "common/checkpoint/stored_tensor.h"

namespace plexus {

// Reads and checks a safetensors file's header, and none of its data.
absl::StatusOr<TensorIndex> ReadSafetensors(const std::filesystem::path& path);

struct TensorToWrite {
  std::string name;
  std::string type_name;  // Such as "F32" or "I32".
  std::vector<int64_t> shape;
  std::span<const std::byte> data;
};

absl::Status WriteSafetensors(const std::filesystem::path& path,
                              std::span<const TensorToWrite> tensors);

}  // namespace plexus
