#pragma once

#include <string_view>

#include "common/base/status.h"

namespace plexus {

// Refuses files that were joined end to end, in the formats of which FFmpeg would play only the
// first. wav.h does so for WAV.
absl::Status CheckNotJoined(std::string_view file);

}  // namespace plexus
