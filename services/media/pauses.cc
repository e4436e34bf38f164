#include "services/media/pauses.h"

#include <algorithm>

namespace plexus {
namespace {

// In frames.
constexpr int64_t kShortestSound = 7;  // Smoothing alone makes a click last 5.

// In decibels. Steady noise wavers by less than the second, and the evenest by less than the first.
constexpr float kLeastRise = 2;
constexpr float kMostRise = 5;
constexpr float kSteadyRange = 2.5;  // Within a second.
constexpr float kSilence = -75;      // Nothing below it is heard.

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

// From the quietest three seconds, so that long and loud music cannot hide the speech beside it.
float ThresholdOf(std::span<const float> levels) {
  float background = Quantile(levels, 0.1);
  for (int64_t start = 0; start + 3 * kSecond <= std::ssize(levels); start += kSecond) {
    background = std::min(background, Quantile(levels.subspan(start, 3 * kSecond), 0.1));
  }
  return std::max(background + RiseOf(levels, 8), kSilence);
}

// For each frame, the loudest of any steady second that it is in or on the edge of.
std::vector<float> SteadyLevels(std::span<const float> levels) {
  const int64_t size = std::ssize(levels);
  std::vector<float> steady(size, kSilence);
  for (int64_t start = 0; start + kSecond <= size; ++start) {
    const auto [low, high] = std::ranges::minmax(levels.subspan(start, kSecond));
    if (high - low >= kSteadyRange) continue;
    const int64_t end = std::min(start + kSecond + kShortestSound, size);
    for (int64_t i = std::max<int64_t>(start - kShortestSound, 0); i < end; ++i) {
      steady[i] = std::max(steady[i], high);
    }
  }
  return steady;
}

}  // namespace

std::vector<Pause> FindPauses(std::span<const float> levels) {
  std::vector<Pause> pauses;
  if (levels.empty()) return pauses;
  const float threshold = ThresholdOf(levels);
  const std::vector<float> steady = SteadyLevels(levels);
  for (int64_t i = 0; i < std::ssize(levels); ++i) {
    if (levels[i] > std::max(threshold, steady[i])) continue;
    if (pauses.empty() || pauses.back().first + pauses.back().count < i) pauses.push_back({i});
    ++pauses.back().count;
  }
  return pauses;
}

bool HoldsSpeech(std::span<const float> levels, std::span<const Pause> pauses) {
  // From the start of the first sound to the end of the last.
  int64_t first = std::ssize(levels);
  int64_t last = 0;
  int64_t start = 0;
  for (size_t i = 0; i <= pauses.size() && start < std::ssize(levels); ++i) {
    const Pause next = i < pauses.size() ? pauses[i] : Pause{std::ssize(levels)};
    const int64_t end = std::min(next.first, std::ssize(levels));
    if (end - start >= kShortestSound) {
      first = std::min(first, start);
      last = end;
    }
    start = next.first + next.count;
  }
  if (last - first < kSecond) return last > first;
  const auto inner = levels.subspan(first + kShortestSound, last - first - 2 * kShortestSound);
  const auto [low, high] = std::ranges::minmax(inner);
  return high - low > std::max(kSteadyRange, RiseOf(inner, 12));
}

}  // namespace plexus
