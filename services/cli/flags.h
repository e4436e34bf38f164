#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/telemetry/log.h"

namespace plexus::cli {

struct Command {
  std::string name;
  LogFormat log_format = LogFormat::kText;
  // Empty if only help was wanted, which has been printed.
  std::function<absl::Status()> run;
};

// Reads the arguments after the program's name, and the environment.
absl::StatusOr<Command> ParseCommand(std::vector<std::string> arguments);

}  // namespace plexus::cli
