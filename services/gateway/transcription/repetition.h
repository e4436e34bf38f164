#pragma once

#include <cstddef>
#include <span>

#include "services/gateway/transcription/transcript.h"

namespace plexus::gateway {

// If the tokens end in a loop that no speaker would make, how many of them to drop so that it is
// said once. Otherwise 0.
size_t LoopedTokens(std::span<const TranscriptToken> tokens);

}  // namespace plexus::gateway
