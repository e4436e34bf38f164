// Products, and what feeds and follows a library's.
#pragma once

#include "common/backend/conv_shape.h"
#include "common/backend/cuda/kernels/matrix.h"
#include "common/backend/cuda/kernels/operands.h"

namespace plexus::cuda {

// y = activation(clamp(sum + bias, bounds)) * multiplier. `bias` and `multiplier` may be empty.
struct Epilogue {
  Input bias;
  Bounds bounds;
  Activation activation = Activation::kNone;
  Input multiplier;
  Output y;
};

struct Product {
  Input x;
  Bounds bounds;  // Of x.
  DeviceMatrix weights;
  Epilogue epilogue;
};

// The room for one row of int8 activations.
constexpr int64_t QuantizedRowBytes(int units) { return RoundUp(int64_t{units} * 40, 16); }

namespace kernels {

// ---- float_product.cu and integer_product.cu. A sum's order depends only on its length. ----

// Whether the build has code that the current device can run.
bool RunOnThisDevice();

// In FP32, with weights of any type.
cudaError_t MultiplyFloats(Queue queue, const Product& product);

// Whether MultiplyIntegers needs no QuantizeRows before it.
bool QuantizesItself(const Product& product);
cudaError_t QuantizeRows(Queue queue, const Product& product, std::byte* quantized);
// With int8 activations and quantised weights.
cudaError_t MultiplyIntegers(Queue queue, const Product& product, const std::byte* quantized);

// ---- conversions.cu. BF16 rows are aligned to 16 bytes, and have a multiple of eight values. ----

// y[i] = table[ids[i]] * scale, or table[i] * scale if `ids` is empty.
cudaError_t WidenWeights(Queue queue, Indices ids, DeviceMatrix table, float scale, Output y);
cudaError_t WeightsToBf16(Queue queue, DeviceMatrix weights, DeviceView<Bf16> y);
// Fills what `y` has beyond `x` with zeros.
cudaError_t InputsToBf16(Queue queue, Input x, Bounds bounds, DeviceView<Bf16> y);
cudaError_t WidenBf16(Queue queue, DeviceView<Bf16> x, Output y);
cudaError_t SetInteger(Queue queue, int32_t value, int32_t* y);
cudaError_t FinishSums(Queue queue, Input sums, const Epilogue& epilogue);

// ---- convolutions.cu ----

// Row i of `y` becomes all that lies under the kernel at output pixel `first` + i, clamped.
cudaError_t Unfold(Queue queue, Input x, ConvShape shape, Bounds bounds, int first, Output y);
cudaError_t ConvolveChannels(Queue queue, Input x, ConvShape shape, Input weight, Output y);

}  // namespace kernels
}  // namespace plexus::cuda
