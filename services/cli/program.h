// A program that is made of subcommands.
#pragma once

#include <functional>
#include <span>

#include "common/base/status.h"
#include "common/telemetry/log.h"

namespace CLI {  // NOLINT(readability-identifier-naming): the library's.
class App;
}  // namespace CLI

namespace plexus::cli {

// Both are called once the flags are parsed.
struct Action {
  std::function<absl::Status()> run;
  std::function<LogFormat()> log_format = [] { return LogFormat::kText; };
};

struct Subcommand {
  const char* name;
  const char* purpose;
  // Adds its flags, whose values the action owns.
  Action (*define)(CLI::App&);
};

// Reads the arguments and the environment, runs one subcommand, and returns the exit status.
int RunProgram(std::span<const Subcommand> subcommands, int argc, char** argv);

}  // namespace plexus::cli
