// Stands in for a header that the Abseil of tools/environments/arm.yml is too old to have.
#pragma once

#include <utility>

#define RETURN_IF_ERROR(...)                                                       \
  do {                                                                             \
    if (const absl::Status failure = (__VA_ARGS__); !failure.ok()) return failure; \
  } while (false)

#define SHIM_PASTE(a, b) a##b
#define SHIM_NAME(line) SHIM_PASTE(outcome_, line)
#define ASSIGN_OR_RETURN(target, ...)                                 \
  auto SHIM_NAME(__LINE__) = (__VA_ARGS__);                           \
  if (!SHIM_NAME(__LINE__).ok()) return SHIM_NAME(__LINE__).status(); \
  target = *std::move(SHIM_NAME(__LINE__))
