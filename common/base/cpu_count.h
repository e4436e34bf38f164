#pragma once

#include <filesystem>
#include <optional>

namespace plexus {

// The cores that this process may keep busy: the lower of its affinity and its container's quota.
int UsableCores();

// The CPU quota under a cgroup mount of either version, rounded down but at least 1.
std::optional<int> CgroupCoreLimit(const std::filesystem::path& mount);

}  // namespace plexus
