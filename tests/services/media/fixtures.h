// Specs and WAV files for the media tests.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>
#include <type_traits>
#include <vector>

#include "common/models/media_spec.h"

namespace plexus {

inline constexpr AudioFeatureSpec kGemma4Audio = {
    .leading_zeros = 160,
    .frame_length = 320,
    .hop_length = 160,
    .fft_length = 512,
    .mel_bins = 128,
    .max_frequency = 8000,
    .floor = 1e-3,
    .frames_per_row = 4,
};

inline constexpr AudioFeatureSpec kGemma3nAudio = {
    .pad_to_multiple = 128,
    .frame_length = 512,
    .hop_length = 160,
    .fft_length = 1024,
    .preemphasis = 0.97,
    .rounds_window = true,
    .mel_bins = 128,
    .min_frequency = 125,
    .max_frequency = 7600,
    .floor_mode = AudioFeatureSpec::Floor::kMax,
    .floor = 1e-5,
    .frames_per_row = 16,
    .fixed_rows = 188,
};

template <typename Sample>
std::string MakeWav(const std::vector<Sample>& interleaved, int rate = 16000, int channels = 1) {
  const auto number = [](size_t value, int bytes) {
    return std::string(reinterpret_cast<const char*>(&value), bytes);
  };
  const size_t size = interleaved.size() * sizeof(Sample);
  const size_t block = channels * sizeof(Sample);
  std::string wav = "RIFF" + number(36 + size, 4) + "WAVEfmt " + number(16, 4) +
                    number(std::is_floating_point_v<Sample> ? 3 : 1, 2) + number(channels, 2) +
                    number(rate, 4) + number(rate * block, 4) + number(block, 2) +
                    number(8 * sizeof(Sample), 2) + "data" + number(size, 4);
  if (size != 0) wav.append(reinterpret_cast<const char*>(interleaved.data()), size);
  return wav;
}

inline std::vector<float> Tone(double hertz, int count, int rate = 16000) {
  std::vector<float> samples(count);
  for (int i = 0; i < count; ++i) {
    samples[i] = static_cast<float>(0.5 * std::sin(2 * std::numbers::pi * hertz * i / rate));
  }
  return samples;
}

}  // namespace plexus
