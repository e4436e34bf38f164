#include "services/media/splitter.h"

#include <algorithm>

namespace plexus {
namespace {

// In frames.
constexpr int64_t kSecond = LoudnessMeter::kFramesPerSecond;
constexpr int64_t kLongPause = kSecond;        // Always ends a piece of speech.
constexpr int64_t kMargin = kSecond * 3 / 10;  // Of a pause, kept on each side of speech.
constexpr int64_t kShortestSound = 7;          // Smoothing alone makes a click last 5.
constexpr int64_t kLeastWindow = 10 * kSecond;

// In decibels. Steady noise wavers by less than the second, and the evenest by less than the first.
constexpr float kLeastRise = 2;
constexpr float kMostRise = 5;
constexpr float kSilence = -75;  // Nothing below it is heard.

// The level that a share of the frames are under. There must be some.
float Quantile(std::span<const float> levels, double share) {
  std::vector<float> sorted(levels.begin(), levels.end());
  const auto place = sorted.begin() + static_cast<int64_t>(share * sorted.size());
  std::ranges::nth_element(sorted, place);
  return *place;
}

// How far a level must move to be more than the background's own wavering, in `deviations` of that.
// For noise, the two quantiles are one standard deviation apart.
float RiseOf(std::span<const float> levels, float deviations) {
  const float deviation = Quantile(levels, 0.25) - Quantile(levels, 0.05);
  return std::clamp(deviations * deviation, kLeastRise, kMostRise);
}

// The level that a tenth of the frames are under is taken for the background.
float ThresholdOf(std::span<const float> levels) {
  if (levels.empty()) return kSilence;
  return std::max(Quantile(levels, 0.1) + RiseOf(levels, 8), kSilence);
}

// Noise that starts out of silence is louder than the background too, but it does not vary.
bool HoldsSpeech(std::span<const float> levels, float threshold) {
  const auto is_loud = [&](float level) { return level > threshold; };
  if (std::ranges::count_if(levels, is_loud) < kShortestSound) return false;
  const auto first = std::ranges::find_if(levels, is_loud);
  const auto last = std::find_if(levels.rbegin(), levels.rend(), is_loud).base();
  if (last - first < kSecond) return true;
  const std::span inner(first + kShortestSound, last - kShortestSound);
  const auto [low, high] = std::ranges::minmax(inner);
  return high - low > std::max(1.5F * kLeastRise, RiseOf(inner, 12));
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
  const std::vector<float> levels = SmoothedLevels(powers_);
  const float threshold = ThresholdOf(levels);
  std::vector<Pause> pauses;
  for (int64_t i = 0; i < std::ssize(levels); ++i) {
    if (levels[i] > threshold) continue;
    if (i == 0 || levels[i - 1] > threshold) pauses.push_back({i});
    ++pauses.back().count;
  }
  if (!options_.speech_only) return Take(FindEnd(levels, pauses));

  const int64_t lead = !pauses.empty() && pauses.front().first == 0 ? pauses.front().count : 0;
  if (lead > kMargin) {
    Take(ended_ && lead == std::ssize(levels) ? lead : lead - kMargin);
    return Piece();
  }
  const int64_t end = FindEnd(levels, pauses);
  Piece piece = Take(end);
  if (!HoldsSpeech(std::span(levels).first(end), threshold)) return Piece();
  return piece;
}

}  // namespace plexus
