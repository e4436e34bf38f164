// The program with only `bench` and `selftest`, which needs neither gRPC nor FFmpeg.
#include <array>

#include "services/cli/diagnostic_commands.h"

int main(int argc, char** argv) {
  return plexus::cli::RunProgram(std::array{plexus::cli::kBench, plexus::cli::kSelfTest}, argc,
                                 argv);
}
