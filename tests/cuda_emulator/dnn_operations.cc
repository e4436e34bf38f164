#include "tests/cuda_emulator/dnn_operations.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "tests/cuda_emulator/runtime.h"

namespace plexus::emulator {
namespace {

using Sizes = std::vector<int64_t>;

float RoundToBf16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return std::isnan(x) ? x : std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
}

// What tensor cores keep of an FP32 operand.
float CutToTf32(float x) { return std::bit_cast<float>(std::bit_cast<uint32_t>(x) & 0xFFFFE000); }

struct Tensor {
  Tensor(const DnnDescriptor& tensor, const DnnDescriptor& pack, cudnnDataType_t wanted)
      : type(tensor.Value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)),
        sizes(tensor.List<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        strides(tensor.List<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)),
        by_value(tensor.Value<char>(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0) {
    Require(type == wanted && sizes.size() == 4, "a cuDNN tensor has the wrong type or rank");
    const Sizes ids = pack.List<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto id = std::ranges::find(ids, tensor.Value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID));
    Require(id != ids.end(), "the variant pack lacks a tensor");
    data = pack.List<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(id - ids.begin());
    if (by_value) return;
    const int64_t count = sizes[0] * strides[0];
    Require(count < INT32_MAX, "a cuDNN tensor has 2^31 values or more");
    RequireOperand(data, count * (type == CUDNN_DATA_BFLOAT16 ? 2 : 4),
                   tensor.Value<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT));
  }

  template <typename T>
  T& At(int64_t a, int64_t b, int64_t c, int64_t d) const {
    return static_cast<T*>(data)[a * strides[0] + b * strides[1] + c * strides[2] + d * strides[3]];
  }

  float Bf16(int64_t head, int64_t row, int64_t dim) const {
    return std::bit_cast<float>(uint32_t{At<uint16_t>(0, head, row, dim)} << 16);
  }

  cudnnDataType_t type;
  Sizes sizes;
  Sizes strides;
  bool by_value;
  void* data;
};

std::function<void()> PrepareConvolution(const DnnDescriptor& operation,
                                         const DnnDescriptor& pack) {
  const auto tensor = [&](cudnnBackendAttributeName_t name) {
    const Tensor t(operation.Child(name), pack, CUDNN_DATA_FLOAT);
    const Sizes& s = t.sizes;
    Require(t.strides == Sizes{s[1] * s[2] * s[3], 1, s[1] * s[3], s[1]},
            "a convolution's tensors must all be packed, with channels last");
    return t;
  };
  const Tensor x = tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X);
  const Tensor w = tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W);
  const Tensor y = tensor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
  const DnnDescriptor& how = operation.Child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
  Require(how.Value<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION &&
              how.Value<int>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT &&
              how.List<int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS) == Sizes{0, 0} &&
              how.List<int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS) == Sizes{0, 0} &&
              how.List<int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS) == Sizes{1, 1} &&
              operation.Value<float>(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA) == 1 &&
              operation.Value<float>(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA) == 0 &&
              x.sizes[0] == 1 && x.sizes[1] == w.sizes[1],
          "only a plain cross-correlation of one image is emulated");
  return [=, step = how.List<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)] {
    const int64_t run = w.sizes[3] * w.sizes[1];  // One row of the kernel is contiguous in both.
    for (int64_t pixel = 0; pixel < y.sizes[2] * y.sizes[3]; ++pixel) {
      const int64_t row = pixel / y.sizes[3];
      const int64_t col = pixel % y.sizes[3];
      for (int64_t out = 0; out < y.sizes[1]; ++out) {
        float sum = 0;
        for (int64_t down = 0; down < w.sizes[2]; ++down) {
          const float* inputs = &x.At<float>(0, 0, row * step[0] + down, col * step[1]);
          const float* weights = &w.At<float>(out, 0, down, 0);
          for (int64_t i = 0; i < run; ++i) sum += CutToTf32(inputs[i]) * CutToTf32(weights[i]);
        }
        y.At<float>(0, out, row, col) = sum;
      }
    }
  };
}

#if CUDNN_VERSION >= 91500
// Tensors are [1, heads, rows, head size].
struct Attention {
  void operator()() const {
    const int32_t queries = query_count.At<int32_t>(0, 0, 0, 0);
    std::vector<float> weights(key_count.At<int32_t>(0, 0, 0, 0));
    Require(queries <= q.sizes[2] && std::ssize(weights) <= k.sizes[2],
            "a sequence is longer than its tensor");
    for (int64_t head = 0; head < q.sizes[1]; ++head) {
      for (int64_t row = 0; row < queries; ++row) Attend(head, row, weights);
    }
  }

  void Attend(int64_t head, int64_t row, std::vector<float>& weights) const {
    const int64_t kv_head = head / (q.sizes[1] / k.sizes[1]);
    for (int64_t key = 0; key < std::ssize(weights); ++key) {
      float dot = 0;
      for (int64_t i = 0; i < q.sizes[3]; ++i)
        dot += q.Bf16(head, row, i) * k.Bf16(kv_head, key, i);
      weights[key] = dot * scale;
    }
    const float best = std::ranges::max(weights);
    float total = 0;
    for (float& weight : weights) {
      total += std::exp(weight - best);
      weight = RoundToBf16(std::exp(weight - best));
    }
    for (int64_t i = 0; i < v.sizes[3]; ++i) {
      float sum = 0;
      for (int64_t key = 0; key < std::ssize(weights); ++key)
        sum += weights[key] * v.Bf16(kv_head, key, i);
      y.At<uint16_t>(0, head, row, i) = std::bit_cast<uint32_t>(RoundToBf16(sum / total)) >> 16;
    }
  }

  Tensor q, k, v, y;
  float scale;
  Tensor query_count, key_count;
};

std::function<void()> PrepareAttention(const DnnDescriptor& operation, const DnnDescriptor& pack) {
  const auto heads = [&](cudnnBackendAttributeName_t name) {
    const Tensor t(operation.Child(name), pack, CUDNN_DATA_BFLOAT16);
    Require(t.sizes[0] == 1 && t.strides[3] == 1 && t.sizes[3] % 8 == 0 && t.sizes[3] <= 128,
            "on every card, a head must be contiguous, a multiple of 8, and at most 128");
    return t;
  };
  const auto count = [&](cudnnBackendAttributeName_t name) {
    return Tensor(operation.Child(name), pack, CUDNN_DATA_INT32);
  };
  const Tensor scale(operation.Child(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC), pack,
                     CUDNN_DATA_FLOAT);
  Require(scale.by_value, "only a scale on the host is emulated");
  Attention a{heads(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC),
              heads(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC),
              heads(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC),
              heads(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC),
              scale.At<float>(0, 0, 0, 0),
              count(CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_QDESC),
              count(CUDNN_ATTR_OPERATION_SDPA_FWD_SEQ_LEN_KVDESC)};
  Require(a.q.sizes == a.y.sizes && a.k.sizes == a.v.sizes && a.q.sizes[3] == a.k.sizes[3] &&
              a.q.sizes[1] % a.k.sizes[1] == 0,
          "attention's shapes disagree");
  return a;
}
#endif

}  // namespace

std::function<void()> PrepareOperation(const DnnDescriptor& operation, const DnnDescriptor& pack) {
#if CUDNN_VERSION >= 91500
  if (operation.type == CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR) {
    return PrepareAttention(operation, pack);
  }
#endif
  return PrepareConvolution(operation, pack);
}

}  // namespace plexus::emulator
