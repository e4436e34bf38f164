// Everything that returning and passing on errors needs.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace plexus {

// An InvalidArgument status with a formatted message.
template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

// Puts "`where`: " before the message of an error. Returns OK unchanged.
absl::Status At(std::string_view where, const absl::Status& status);

template <typename T>
absl::StatusOr<T> At(std::string_view where, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return At(where, result.status());
}

}  // namespace plexus
