#pragma once

#include <cublasLt.h>

#include <span>

#include "common/backend/cuda/stream.h"

namespace plexus::cuda {

// Products on cuBLASLt. Failures go to the stream.
class Blas {
 public:
  // Every operand's rows must be aligned to this many bytes.
  static constexpr int kAlignment = 16;

  // `stream` and `workspace`, which is on the device, must outlive this.
  Blas(Stream& stream, std::span<std::byte> workspace);

  // y = x * weights^T, summed in FP32.
  void Multiply(DeviceView<const Bf16> x, DeviceView<const Bf16> weights, Output y);

 private:
  bool Check(cublasStatus_t status);

  Stream& stream_;
  const std::span<std::byte> workspace_;
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference_;
};

}  // namespace plexus::cuda
