// Covers the WAV files that FFmpeg would refuse, misread or read only in part.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace plexus {

// If `file` is a big-endian WAV, or one of 33 to 56 bits, returns the same sound as an ordinary
// WAV of no greater size. Returns InvalidArgument for a WAV with more sound than its header admits
// to, and nothing for any other file.
absl::StatusOr<std::optional<std::string>> RewriteUnusualWav(std::string_view file);

}  // namespace plexus
