#pragma once

#include <cstdint>

namespace plexus {

// One axis of a convolution. The padding is zeros.
struct ConvAxis {
  int input = 1;
  int kernel = 1;
  int stride = 1;
  int pad_before = 0;
  int pad_after = 0;

  int64_t output() const {
    const int spare = input + pad_before + pad_after - kernel;
    return spare < 0 ? 0 : spare / stride + 1;
  }
};

// Images are [height * width, channels]. For audio, time is the height.
struct ConvShape {
  ConvAxis height;
  ConvAxis width;

  int64_t outputs() const { return height.output() * width.output(); }
  int64_t taps() const { return int64_t{height.kernel} * width.kernel; }

  // The input pixel under one tap of the kernel at one output pixel, or -1 in the padding.
  int64_t Source(int64_t output, int64_t tap) const {
    const int64_t y =
        output / width.output() * height.stride + tap / width.kernel - height.pad_before;
    const int64_t x =
        output % width.output() * width.stride + tap % width.kernel - width.pad_before;
    return y < 0 || y >= height.input || x < 0 || x >= width.input ? -1 : y * width.input + x;
  }
};

}  // namespace plexus
