// How the emulator reports a fault, and the faults that a test may ask it for.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace plexus::emulator {

// Ends the process. A signal handler may call it.
[[noreturn]] inline void Trap(std::string_view what) {
  for (const std::string_view part : {std::string_view("CUDA emulator: "), what, {"\n"}}) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  _exit(70);
}

inline void Require(bool holds, std::string_view rule) {
  if (!holds) Trap(rule);
}

// The value of a variable, or empty. README.md lists them.
inline std::string_view Setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace plexus::emulator
