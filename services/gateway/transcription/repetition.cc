#include "services/gateway/transcription/repetition.h"

#include <algorithm>

namespace plexus::gateway {
namespace {

// People do say "no, no, no", read out a row of zeros or sing a line again. A loop has both of
// these.
constexpr size_t kLeastRounds = 5;
constexpr size_t kLeastTokens = 32;

}  // namespace

size_t LoopedTokens(std::span<const TranscriptToken> tokens) {
  for (size_t period = 1; period * kLeastRounds <= tokens.size(); ++period) {
    const size_t rounds = std::max(kLeastRounds, (kLeastTokens + period - 1) / period);
    if (rounds * period > tokens.size()) continue;
    const auto tail = tokens.last(rounds * period);
    if (std::ranges::equal(tail.subspan(period), tail.first(tail.size() - period), {},
                           &TranscriptToken::id, &TranscriptToken::id)) {
      return tail.size() - period;
    }
  }
  return 0;
}

}  // namespace plexus::gateway
