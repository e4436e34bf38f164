#pragma once

#include <limits>

namespace plexus {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Bounds {
  constexpr bool limits() const { return min != -kInfinity || max != kInfinity; }

  float min = -kInfinity;
  float max = kInfinity;
};

}  // namespace plexus
