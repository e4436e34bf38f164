#pragma once

#include <cfloat>
#include <string_view>

#include "common/base/status.h"

namespace plexus {

// InvalidArgument unless low <= value <= high, which no NaN is. A `high` of FLT_MAX is no bound.
inline absl::Status CheckRange(std::string_view field, double value, double low, double high) {
  if (value >= low && value <= high) return absl::OkStatus();
  if (high == FLT_MAX) return Invalid("%s is %g, but must be %g or more", field, value, low);
  return Invalid("%s is %g, but must be from %g to %g", field, value, low, high);
}

}  // namespace plexus
