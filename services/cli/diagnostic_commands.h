#pragma once

#include "services/cli/program.h"

namespace plexus::cli {

Action DefineBench(CLI::App& command);
Action DefineSelfTest(CLI::App& command);

inline constexpr Subcommand kBench = {"bench", "Print how fast a device runs a model", DefineBench};
inline constexpr Subcommand kSelfTest = {
    "selftest", "Check a device's results, and time its kernels", DefineSelfTest};

}  // namespace plexus::cli
