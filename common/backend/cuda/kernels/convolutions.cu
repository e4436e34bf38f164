#include "common/backend/cuda/kernels/numbers.cuh"
#include "common/backend/cuda/kernels/products.h"
#include "common/backend/cuda/kernels/threads.cuh"

namespace plexus::cuda::kernels {
namespace {

// The kernel's place over the input, for one output pixel.
class Window {
 public:
  __device__ __forceinline__ Window(const ConvShape& shape, int output_width, int pixel)
      : top_(pixel / output_width * shape.height.stride - shape.height.pad_before),
        left_(pixel % output_width * shape.width.stride - shape.width.pad_before),
        height_(shape.height.input),
        width_(shape.width.input) {}

  // The input pixel under one tap, or -1 in the padding.
  __device__ __forceinline__ int Source(int down, int across) const {
    const int y = top_ + down;
    const int x = left_ + across;
    return y < 0 || y >= height_ || x < 0 || x >= width_ ? -1 : y * width_ + x;
  }

 private:
  int top_;
  int left_;
  int height_;
  int width_;
};

}  // namespace

cudaError_t Unfold(Queue queue, Input x, ConvShape shape, Bounds bounds, int first, Output y) {
  const int output_width = shape.width.output();
  return ForEachValue(queue, y.rows, y.cols, [=] __device__(int row, int col) {
    const int tap = col / x.cols;
    const int source = Window(shape, output_width, first + row)
                           .Source(tap / shape.width.kernel, tap % shape.width.kernel);
    y.row(row)[col] = Clamp(source < 0 ? 0 : x.row(source)[col % x.cols], bounds);
  });
}

cudaError_t ConvolveChannels(Queue queue, Input x, ConvShape shape, Input weight, Output y) {
  const int output_width = shape.width.output();
  return ForEachValue(queue, y.rows, y.cols, [=] __device__(int pixel, int channel) {
    const Window window(shape, output_width, pixel);
    float sum = 0;
    for (int down = 0, tap = 0; down < shape.height.kernel; ++down) {
      for (int across = 0; across < shape.width.kernel; ++across, ++tap) {
        const int source = window.Source(down, across);
        if (source >= 0) sum = fmaf(x.row(source)[channel], weight.row(tap)[channel], sum);
      }
    }
    y.row(pixel)[channel] = sum;
  });
}

}  // namespace plexus::cuda::kernels
