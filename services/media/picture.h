#pragma once

#include <cstdint>
#include <vector>

#include "common/base/status.h"
#include "common/models/media_spec.h"

namespace plexus {

// Enough for a 64-megapixel camera.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 26;
inline constexpr int kMaxImageSide = 65535;

// InvalidArgument if a picture of this size is empty or beyond the limits above.
absl::Status CheckImageSize(ImageSize size);

// Opaque 8-bit RGB pixels.
struct Picture {
  static constexpr int kChannels = 3;

  static Picture White(ImageSize size);

  int64_t row_bytes() const { return int64_t{size.width} * kChannels; }
  const uint8_t* row(int y) const { return rgb.data() + y * row_bytes(); }
  uint8_t* row(int y) { return rgb.data() + y * row_bytes(); }

  ImageSize size;
  std::vector<uint8_t> rgb;  // [height, width, 3]
};

// What turns stored pixels upright. The axes are swapped first.
struct Orientation {
  bool swaps_axes = false;
  bool flips_x = false;
  bool flips_y = false;

  bool operator==(const Orientation&) const = default;
};

Picture Orient(Picture stored, Orientation orientation);

// One channel of `colour` seen over white, where an `alpha` of 255 is opaque.
inline uint8_t OverWhite(int colour, int alpha) {
  return static_cast<uint8_t>((colour * alpha + 255 * (255 - alpha) + 127) / 255);
}

}  // namespace plexus
