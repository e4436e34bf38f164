#pragma once

#include "common/models/recipe/towers.h"

namespace plexus {

// The channels of MobileNetV5's output, and how many pixels a side make one of its last map's.
inline constexpr int kMobileNetWidth = 2048;
inline constexpr int kMobileNetStride = 32;

// The blocks of timm's mobilenetv5_300m_enc, with their channels scaled by `multiplier`. The
// embedder is left blank.
MobileNetSpec MobileNet300m(double multiplier, int stem_channels);

}  // namespace plexus
