// Tells sound from background, by the levels that SmoothedLevels gives.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "services/media/loudness.h"

namespace plexus {

// In frames.
inline constexpr int64_t kSecond = LoudnessMeter::kFramesPerSecond;

// Frames in a row that hold only background.
struct Pause {
  int64_t first = 0;
  int64_t count = 0;
};

// Background is whatever is near the quietest part of `levels`, or steady for a second however
// loud.
std::vector<Pause> FindPauses(std::span<const float> levels);

// Whether `levels` hold more than their pauses, clicks and a noise that starts or stops. `pauses`
// may go on past their end.
bool HoldsSpeech(std::span<const float> levels, std::span<const Pause> pauses);

}  // namespace plexus
