#include "common/rpc/messages.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "absl/strings/str_join.h"

namespace plexus {

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::Status CheckFingerprint(std::string_view received, std::string_view own) {
  if (received == own) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "the caller expects the model with fingerprint \"%.64s\", but this service has \"%s\"; give "
      "every service the same model and precision",
      received, own));
}

v1::Tensor MakeFloatTensor(std::span<const float> values, const std::vector<int64_t>& shape) {
  v1::Tensor tensor;
  tensor.set_type(v1::Tensor::TYPE_FLOAT32);
  tensor.mutable_shape()->Assign(shape.begin(), shape.end());
  tensor.set_data(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  return tensor;
}

absl::StatusOr<std::vector<float>> ReadFloatRows(const v1::Tensor& tensor,
                                                 const std::vector<int64_t>& row_shape) {
  if (tensor.type() != v1::Tensor::TYPE_FLOAT32) {
    return Invalid("the type is %s, but must be TYPE_FLOAT32",
                   v1::Tensor::Type_Name(tensor.type()));
  }
  const auto& shape = tensor.shape();
  if (shape.empty() || shape[0] < 1 ||
      !std::equal(shape.begin() + 1, shape.end(), row_shape.begin(), row_shape.end())) {
    return Invalid("the shape is [%.100s], but must be [n, %s] with n of 1 or more",
                   absl::StrJoin(shape, ", "), absl::StrJoin(row_shape, ", "));
  }
  int64_t row_bytes = sizeof(float);
  for (const int64_t extent : row_shape) row_bytes *= extent;
  const int64_t bytes = std::ssize(tensor.data());
  if (bytes % row_bytes != 0 || bytes / row_bytes != shape[0]) {
    return Invalid("there are %d bytes, but the shape needs %d rows of %d", bytes, shape[0],
                   row_bytes);
  }
  std::vector<float> values(bytes / sizeof(float));
  std::memcpy(values.data(), tensor.data().data(), bytes);
  const auto bad = std::ranges::find_if_not(values, [](float v) { return std::isfinite(v); });
  if (bad != values.end()) return Invalid("value %d is not finite", bad - values.begin());
  return values;
}

v1::Tensor MakePixelTensor(std::span<const uint8_t> pixels, int64_t height, int64_t width) {
  v1::Tensor tensor;
  tensor.set_type(v1::Tensor::TYPE_UINT8);
  for (const int64_t extent : {height, width, int64_t{3}}) tensor.add_shape(extent);
  tensor.mutable_data()->assign(pixels.begin(), pixels.end());
  return tensor;
}

absl::StatusOr<std::span<const uint8_t>> ReadPixels(const v1::Tensor& tensor) {
  const auto is_side = [](int64_t extent) { return extent >= 1 && extent <= 1 << 20; };
  if (tensor.type() != v1::Tensor::TYPE_UINT8 || tensor.shape_size() != 3 ||
      !is_side(tensor.shape(0)) || !is_side(tensor.shape(1)) || tensor.shape(2) != 3) {
    return Invalid("the tensor is %s [%s], but must be TYPE_UINT8 [height, width, 3]",
                   v1::Tensor::Type_Name(tensor.type()), absl::StrJoin(tensor.shape(), ", "));
  }
  const int64_t bytes = tensor.shape(0) * tensor.shape(1) * 3;
  if (std::ssize(tensor.data()) != bytes) {
    return Invalid("the tensor has %d bytes, but its shape needs %d", tensor.data().size(), bytes);
  }
  return std::span(reinterpret_cast<const uint8_t*>(tensor.data().data()), bytes);
}

}  // namespace plexus
