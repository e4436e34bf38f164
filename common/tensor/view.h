#pragma once

#include <cstdint>
#include <type_traits>

#include "absl/log/check.h"

namespace plexus {

// A matrix in a back end's memory, which it does not own. Rows are `stride` elements apart. Only
// the back end may read through data(): on a GPU it is not a host address.
template <typename T>
class View {
 public:
  View() = default;
  View(T* data, int64_t rows, int64_t cols) : View(data, rows, cols, cols) {}
  View(T* data, int64_t rows, int64_t cols, int64_t stride)
      : data_(data), rows_(rows), cols_(cols), stride_(stride) {}

  // NOLINTNEXTLINE(google-explicit-constructor): converts as a pointer does.
  operator View<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data_, rows_, cols_, stride_};
  }

  T* data() const { return data_; }
  T* row(int64_t index) const { return data_ + index * stride_; }
  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  int64_t stride() const { return stride_; }
  int64_t size() const { return rows_ * cols_; }
  bool empty() const { return size() == 0; }
  bool contiguous() const { return stride_ == cols_ || rows_ <= 1; }

  View Rows(int64_t first, int64_t count) const {
    CHECK(first >= 0 && count >= 0 && first + count <= rows_);
    return {row(first), count, cols_, stride_};
  }

  View Cols(int64_t first, int64_t count) const {
    CHECK(first >= 0 && count >= 0 && first + count <= cols_);
    return {data_ + first, rows_, count, stride_};
  }

  // Rows 0, n, 2n and so on.
  View EveryNthRow(int64_t n) const { return {data_, (rows_ + n - 1) / n, cols_, stride_ * n}; }

  // One row, `count` times over.
  View<const T> RepeatRow(int64_t index, int64_t count) const {
    return {row(index), count, cols_, 0};
  }

  // The same values in rows of `cols`.
  View Reshape(int64_t cols) const {
    CHECK(contiguous() && size() % cols == 0);
    return {data_, size() / cols, cols};
  }

  // The start of this view's memory as [rows, cols], for scratch space that serves many shapes.
  View Take(int64_t rows, int64_t cols) const {
    CHECK(contiguous() && rows * cols <= size());
    return {data_, rows, cols};
  }

 private:
  T* data_ = nullptr;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  int64_t stride_ = 0;
};

// Activations are always FP32.
using TensorView = View<float>;
using ConstView = View<const float>;
using IndexView = View<const int32_t>;

}  // namespace plexus
