#include <iostream>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "services/cli/flags.h"

int main(int argc, char** argv) {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
  const auto command = plexus::cli::ParseCommand({argv + 1, argv + argc});
  absl::Status status = command.status();
  if (command.ok() && command->run) {
    plexus::StartLog(command->log_format, command->name);
    status = command->run();
    if (!std::cout.flush()) status.Update(absl::DataLossError("cannot write to standard output"));
  }
  if (status.ok()) return 0;
  plexus::Log(plexus::LogLevel::kError, absl::StrCat("plexus: ", status.message()));
  return 1;
}
