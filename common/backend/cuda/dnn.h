#pragma once

#include <cudnn.h>

#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "common/backend/cuda/stream.h"

namespace plexus::cuda {

// Convolutions and attention on cuDNN's graph API. A shape is planned when it is first seen.
// Failures go to the stream. Every operand is contiguous, and aligned to 16 bytes.
class Dnn {
 public:
  // In FP32 or TF32, without padding. The operands are x, [height * width, channels], the weights,
  // [outputs, kernel height * kernel width * channels], and y.
  struct Convolution {
    int64_t size[2];  // Each pair is the height, then the width.
    int64_t kernel[2];
    int64_t stride[2];
    int64_t channels;
    int64_t outputs;
  };

  // In BF16. The operands are queries, keys, values and y, each [rows, heads * head_dim]; then the
  // scale of the scores, a float on the host; and how many of the queries and of the keys count,
  // each an int32 on the device.
  struct Attention {
    int64_t queries;
    int64_t keys;
    int64_t heads;
    int64_t kv_heads;
    int64_t head_dim;
  };

  class Plan;

  // `stream` and `workspace`, which is on the device, must outlive this.
  Dnn(Stream& stream, std::span<std::byte> workspace);
  ~Dnn();

  // Null if this cuDNN has no engine for it on this device. Valid until the next call.
  const Plan* PlanFor(const Convolution& shape);
  const Plan* PlanFor(const Attention& shape);

  void Run(const Plan& plan, std::initializer_list<const void*> operands);

 private:
  using Key = std::vector<int64_t>;

  // `describe` adds the one operation to a plan.
  const Plan* Find(const Key& key, const std::function<cudnnBackendDescriptor_t(Plan&)>& describe);
  bool Check(cudnnStatus_t status);

  Stream& stream_;
  const std::span<std::byte> workspace_;
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  std::map<Key, std::unique_ptr<Plan>> plans_;
};

}  // namespace plexus::cuda
