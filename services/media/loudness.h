#pragma once

#include <array>
#include <span>
#include <vector>

namespace plexus {

// Follows the power of a sound in the band of speech, so that neither rumble nor hiss decides it.
class LoudnessMeter {
 public:
  static constexpr int kFramesPerSecond = 50;

  explicit LoudnessMeter(int sample_rate);

  int frame_samples() const { return frame_samples_; }

  // Appends the mean power of each frame that these samples complete.
  void Measure(std::span<const float> samples, std::vector<float>& powers);

 private:
  const int frame_samples_;
  const double low_step_;
  const double high_step_;
  std::array<double, 2> rumble_{};
  double band_ = 0;
  double energy_ = 0;
  int count_ = 0;
  bool started_ = false;
};

// Each frame's level in decibels of full scale, over a tenth of a second around it.
std::vector<float> SmoothedLevels(std::span<const float> powers);

}  // namespace plexus
