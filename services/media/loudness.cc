#include "services/media/loudness.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace plexus {
namespace {

// Of a first-order low-pass filter.
double StepFor(double hertz, int sample_rate) {
  return 1 - std::exp(-2 * std::numbers::pi * hertz / sample_rate);
}

}  // namespace

LoudnessMeter::LoudnessMeter(int sample_rate)
    : frame_samples_(sample_rate / kFramesPerSecond),
      low_step_(StepFor(250, sample_rate)),
      high_step_(StepFor(3000, sample_rate)) {}

void LoudnessMeter::Measure(std::span<const float> samples, std::vector<float>& powers) {
  // Keeps the filters from decaying into denormals, which are slow.
  constexpr double kTiny = 1e-20;
  for (double sample : samples) {
    if (!std::exchange(started_, true)) rumble_[0] = sample;  // An offset is no sound.
    for (double& rumble : rumble_) {
      rumble += low_step_ * (sample - rumble) + kTiny;
      sample -= rumble;
    }
    band_ += high_step_ * (sample - band_) + kTiny;
    energy_ += band_ * band_;
    if (++count_ == frame_samples_)
      powers.push_back(std::exchange(energy_, 0) / std::exchange(count_, 0));
  }
}

std::vector<float> SmoothedLevels(std::span<const float> powers) {
  constexpr int64_t kReach = LoudnessMeter::kFramesPerSecond / 20;
  std::vector<float> levels(powers.size());
  for (int64_t i = 0; i < std::ssize(powers); ++i) {
    const auto first = powers.begin() + std::max<int64_t>(i - kReach, 0);
    const auto last = powers.begin() + std::min(i + kReach + 1, std::ssize(powers));
    levels[i] = 10 * std::log10(std::accumulate(first, last, 0.0) / (last - first) + 1e-12);
  }
  return levels;
}

}  // namespace plexus
