#pragma once

namespace plexus {

// AltUp keeps up to this many planes of the hidden size, side by side in each row.
inline constexpr int kMaxPlanes = 8;

}  // namespace plexus
