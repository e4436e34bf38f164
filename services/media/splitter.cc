#include "services/media/splitter.h"

#include <algorithm>

namespace plexus {
namespace {

// In frames.
constexpr int64_t kLongPause = kSecond;        // Always ends a piece of speech.
constexpr int64_t kMargin = kSecond * 3 / 10;  // Of a pause, kept on each side of speech.
constexpr int64_t kMemory = 2 * kSecond;       // So that the end of a noise is still known for one.
constexpr int64_t kLeastWindow = 10 * kSecond;

// What lies from frame `start` on, counted from there.
std::vector<Pause> From(int64_t start, std::span<const Pause> pauses) {
  std::vector<Pause> later;
  for (const auto [first, count] : pauses) {
    const int64_t skipped = std::max<int64_t>(start - first, 0);
    if (skipped < count) later.push_back({first + skipped - start, count - skipped});
  }
  return later;
}

}  // namespace

Splitter::Splitter(AudioStream& stream, const Options& options)
    : stream_(stream),
      options_(options),
      meter_(options.sample_rate),
      max_frames_(options.max_samples / meter_.frame_samples()) {}

absl::Status Splitter::Fill() {
  while (!ended_ && std::ssize(powers_) < std::max(max_frames_ + kLongPause, kLeastWindow)) {
    ASSIGN_OR_RETURN(const std::span<const float> block, stream_.Next());
    ended_ = block.empty();
    samples_.insert(samples_.end(), block.begin(), block.end());
    meter_.Measure(block, powers_);
  }
  return absl::OkStatus();
}

Splitter::Piece Splitter::Take(int64_t frames) {
  frames = std::min(frames, std::ssize(powers_));
  const bool all = ended_ && frames == std::ssize(powers_);
  const auto end = all ? samples_.end() : samples_.begin() + frames * meter_.frame_samples();
  Piece piece{position_, {samples_.begin(), end}};
  position_ += std::ssize(piece.samples);
  samples_.erase(samples_.begin(), end);
  earlier_powers_.insert(earlier_powers_.end(), powers_.begin(), powers_.begin() + frames);
  earlier_powers_.erase(earlier_powers_.begin(),
                        earlier_powers_.end() - std::min(kMemory, std::ssize(earlier_powers_)));
  powers_.erase(powers_.begin(), powers_.begin() + frames);
  return piece;
}

// In the longest pause, and the last of equals. Without one, at the quietest moment.
int64_t Splitter::FindCut(std::span<const float> levels, std::span<const Pause> pauses) const {
  // What is left must not be too short for a clip.
  const int64_t latest = std::min(max_frames_, std::ssize(levels) - kMargin);
  const int64_t earliest = options_.speech_only ? latest / 6 : latest * 2 / 3;
  Pause best;
  for (const Pause& pause : pauses) {
    if (pause.first + pause.count > earliest && pause.first < latest && pause.first > 0 &&
        pause.count >= best.count) {
      best = pause;
    }
  }
  if (best.count > 0) return std::clamp(best.first + best.count / 2, earliest, latest);
  const auto later_half = levels.subspan(latest / 2, latest - latest / 2 + 1);
  return std::min_element(later_half.rbegin(), later_half.rend()).base() - 1 - levels.begin();
}

int64_t Splitter::FindEnd(std::span<const float> levels, std::span<const Pause> pauses) const {
  for (const Pause& pause : pauses) {
    const bool is_last = ended_ && pause.first + pause.count == std::ssize(levels);
    const bool ends_speech = pause.count >= kLongPause || (is_last && pause.count > kMargin);
    if (options_.speech_only && ends_speech && pause.first > 0 && pause.first < max_frames_) {
      return std::min(pause.first + kMargin, max_frames_);
    }
  }
  if (ended_ && std::ssize(samples_) <= options_.max_samples) return std::ssize(levels);
  return FindCut(levels, pauses);
}

absl::StatusOr<Splitter::Piece> Splitter::Next() {
  RETURN_IF_ERROR(Fill());
  std::vector<float> powers = earlier_powers_;
  powers.insert(powers.end(), powers_.begin(), powers_.end());
  const std::vector<float> all_levels = SmoothedLevels(powers);
  const std::span<const float> levels = std::span(all_levels).last(powers_.size());
  const std::vector<Pause> pauses = From(std::ssize(earlier_powers_), FindPauses(all_levels));
  if (!options_.speech_only) return Take(FindEnd(levels, pauses));

  const int64_t lead = !pauses.empty() && pauses.front().first == 0 ? pauses.front().count : 0;
  if (lead > kMargin) {
    Take(ended_ && lead == std::ssize(levels) ? lead : lead - kMargin);
    return Piece();
  }
  const int64_t end = FindEnd(levels, pauses);
  Piece piece = Take(end);
  if (!HoldsSpeech(levels.first(end), pauses)) return Piece();
  return piece;
}

}  // namespace plexus
