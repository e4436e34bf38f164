#include "common/backend/cuda/blas.h"

namespace plexus::cuda {

Blas::Blas(Stream& stream, std::span<std::byte> workspace)
    : stream_(stream), workspace_(workspace) {
  cublasLtHandle_t handle = nullptr;
  if (!stream_.Enter() || !Check(cublasLtCreate(&handle))) return;
  handle_.reset(handle);

  // The library's matrices go by columns, so to it this is y^T = (weights^T)^T * x^T.
  cublasLtMatmulDesc_t operation = nullptr;
  if (!Check(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F))) return;
  operation_.reset(operation);
  const cublasOperation_t transpose = CUBLAS_OP_T;
  Check(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                       sizeof(transpose)));

  cublasLtMatmulPreference_t preference = nullptr;
  if (!Check(cublasLtMatmulPreferenceCreate(&preference))) return;
  preference_.reset(preference);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    Check(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof(value)));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{workspace.size()});
  for (const auto operand :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    prefer(operand, uint32_t{kAlignment});
  }
}

bool Blas::Check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) stream_.Fail("cuBLASLt", cublasLtGetStatusString(status));
  return status == CUBLAS_STATUS_SUCCESS;
}

void Blas::Multiply(DeviceView<const Bf16> x, DeviceView<const Bf16> weights, Output y) {
  cublasLtMatrixLayoutOpaque_t a;
  cublasLtMatrixLayoutOpaque_t b;
  cublasLtMatrixLayoutOpaque_t d;
  const auto describe = [&](const auto& view, cudaDataType type, cublasLtMatrixLayout_t layout) {
    return Check(cublasLtMatrixLayoutInit(layout, type, view.cols, view.rows, view.stride));
  };
  if (!stream_.Enter() || !describe(weights, CUDA_R_16BF, &a) || !describe(x, CUDA_R_16BF, &b) ||
      !describe(y, CUDA_R_32F, &d)) {
    return;
  }

  // The library caches these answers itself.
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  if (!Check(cublasLtMatmulAlgoGetHeuristic(handle_.get(), operation_.get(), &a, &b, &d, &d,
                                            preference_.get(), 1, &best, &found)) ||
      !Check(found > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED)) {
    return;
  }
  const float one = 1;
  const float zero = 0;
  Check(cublasLtMatmul(handle_.get(), operation_.get(), &one, weights.data, &a, x.data, &b, &zero,
                       y.data, &d, y.data, &d, &best.algo, workspace_.data(), workspace_.size(),
                       stream_.handle()));
}

}  // namespace plexus::cuda
