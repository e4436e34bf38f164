#pragma once

#include <functional>

#include "common/base/status.h"

namespace plexus {

// Whether the caller no longer wants the result. May be empty, which means never.
using IsCancelled = std::function<bool()>;

inline absl::Status CheckWanted(const IsCancelled& cancelled) {
  return cancelled && cancelled() ? absl::CancelledError("the call was cancelled")
                                  : absl::OkStatus();
}

// For loops over the rows of a picture, where asking at each would cost more than the work.
inline absl::Status CheckWantedAtRow(int row, const IsCancelled& cancelled) {
  return row % 64 == 0 ? CheckWanted(cancelled) : absl::OkStatus();
}

}  // namespace plexus
