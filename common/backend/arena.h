#pragma once

#include <memory>
#include <span>
#include <vector>

#include "common/backend/backend.h"

namespace plexus {

// Owns memory on a back end until it is destroyed. So that a long run of allocations needs one
// check, a failure is kept in status() and gives null memory, which must not be used.
class Arena {
 public:
  // `backend` must outlive the arena.
  explicit Arena(Backend& backend) : backend_(&backend) {}

  const absl::Status& status() const { return status_; }

  const Backend& backend() const { return *backend_; }

  // A zeroed matrix.
  template <typename T = float>
  View<T> Make(int64_t rows, int64_t cols) {
    return {reinterpret_cast<T*>(Allocate(rows * cols * sizeof(T))), rows, cols};
  }

  // A copy of `values` in rows of `cols`.
  ConstView Constant(std::span<const float> values, int64_t cols);

  // A copy of `values` as a column.
  IndexView Indices(std::span<const int32_t> values);

  const Matrix* Pack(const MatrixSource& source);

  KvCache* MakeKvCache(int pages, int heads, int head_dim);

 private:
  std::byte* Allocate(size_t bytes);

  template <typename Pointer>
  typename Pointer::element_type* Keep(absl::StatusOr<Pointer> made);

  Backend* backend_;
  std::vector<std::shared_ptr<void>> owned_;
  absl::Status status_;
};

}  // namespace plexus
