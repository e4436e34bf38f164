#pragma once

#include <cstdint>
#include <filesystem>

namespace plexus {

// The lower of the machine's memory and the limit of the cgroup at `mount`, in bytes.
int64_t MemoryLimit(const std::filesystem::path& mount = "/sys/fs/cgroup");

}  // namespace plexus
