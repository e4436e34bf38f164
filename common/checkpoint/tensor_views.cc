#include "common/checkpoint/tensor_views.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/log/check.h"

namespace plexus {
namespace {

int64_t RowValues(const StoredTensor& tensor) { return tensor.size() / tensor.shape[0]; }

// A view whose rows, of the same type and size, come one by one from `read_row`.
StoredTensor RowByRow(StoredTensor tensor,
                      std::function<absl::Status(int64_t row, std::byte* out)> read_row) {
  const int64_t cols = RowValues(tensor);
  tensor.reader = [cols, row_bytes = ByteSize(tensor.dtype(), cols), read = std::move(read_row)](
                      int64_t first, int64_t count, std::byte* out) -> absl::Status {
    CHECK(first % cols == 0 && count % cols == 0);
    for (int64_t i = 0; i < count / cols; ++i) {
      RETURN_IF_ERROR(read(first / cols + i, out + i * row_bytes));
    }
    return absl::OkStatus();
  };
  return tensor;
}

}  // namespace

StoredTensor Reshaped(StoredTensor tensor, Shape shape) {
  const int64_t size = tensor.size();
  tensor.shape = std::move(shape);
  CHECK_EQ(tensor.size(), size);
  return tensor;
}

StoredTensor RowRange(StoredTensor tensor, int64_t first, int64_t count) {
  CHECK(!tensor.reader && first + count <= tensor.shape[0]);
  const int64_t row_bytes = tensor.bytes / tensor.shape[0];
  tensor.offset += first * row_bytes;
  tensor.bytes = count * row_bytes;
  tensor.shape[0] = count;
  return tensor;
}

StoredTensor GatheredRows(const StoredTensor& tensor, int64_t rows,
                          std::function<int64_t(int64_t)> source) {
  StoredTensor view = RowByRow(tensor, [tensor, cols = RowValues(tensor),
                                        source = std::move(source)](int64_t row, std::byte* out) {
    return tensor.Read(source(row) * cols, cols, out);
  });
  view.shape[0] = rows;
  return view;
}

StoredTensor TransposedRows(const StoredTensor& tensor, int64_t outer, Shape shape) {
  const int64_t cols = RowValues(tensor);
  if (outer == 1 || outer == cols) return Reshaped(tensor, std::move(shape));
  const auto read_row = [=](int64_t row, std::byte* out) -> absl::Status {
    std::vector<std::byte> stored(ByteSize(tensor.dtype(), cols));
    RETURN_IF_ERROR(tensor.Read(row * cols, cols, stored.data()));
    Transpose(stored.data(), outer, cols / outer, ByteSize(tensor.dtype(), 1), out);
    return absl::OkStatus();
  };
  return Reshaped(RowByRow(tensor, read_row), std::move(shape));
}

StoredTensor Mapped(const StoredTensor& tensor, float (*function)(float)) {
  StoredTensor view = tensor;
  view.type = DType::kF32;
  view.reader = [=](int64_t first, int64_t count, std::byte* out) -> absl::Status {
    std::vector<float> values(count);
    RETURN_IF_ERROR(ReadValues(tensor, first, values));
    std::ranges::transform(values, values.begin(), function);
    std::memcpy(out, values.data(), count * sizeof(float));
    return absl::OkStatus();
  };
  return view;
}

void Transpose(const void* in, int64_t rows, int64_t cols, int64_t size, void* out) {
  for (int64_t i = 0; i < rows * cols; ++i) {
    std::memcpy(static_cast<std::byte*>(out) + (i % cols * rows + i / cols) * size,
                static_cast<const std::byte*>(in) + i * size, size);
  }
}

}  // namespace plexus
