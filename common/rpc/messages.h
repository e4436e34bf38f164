// Conversions and checks at the edge of every service.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "grpcpp/support/status.h"
#include "plexus/v1/common.pb.h"

namespace plexus {

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

// FailedPrecondition unless a caller's fingerprint is the service's own.
absl::Status CheckFingerprint(std::string_view received, std::string_view own);

v1::Tensor MakeFloatTensor(std::span<const float> values, const std::vector<int64_t>& shape);

// The values of a float32 tensor of shape [n, `row_shape`...], for any n of 1 or more. Returns
// InvalidArgument if its type, shape or byte count is anything else, or a value is not finite.
absl::StatusOr<std::vector<float>> ReadFloatRows(const v1::Tensor& tensor,
                                                 const std::vector<int64_t>& row_shape);

v1::Tensor MakePixelTensor(std::span<const uint8_t> pixels, int64_t height, int64_t width);

// The bytes of a uint8 tensor of shape [height, width, 3], or InvalidArgument if it is anything
// else.
absl::StatusOr<std::span<const uint8_t>> ReadPixels(const v1::Tensor& tensor);

}  // namespace plexus
