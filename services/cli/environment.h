#pragma once

#include <span>
#include <string>
#include <vector>

namespace plexus::cli {

// Flags that the environment gives. They are parsed as arguments, since CLI11's own support skips a
// bad value in silence.
struct EnvironmentFlags {
  std::vector<std::string> arguments;
  std::vector<std::string> variables;  // Those that they came from.
};

// --kv-memory comes from PLEXUS_KV_MEMORY. `names` have no leading dashes, and those among `given`
// are left out.
EnvironmentFlags ReadEnvironment(std::span<const std::string> names,
                                 std::span<const std::string> given);

}  // namespace plexus::cli
