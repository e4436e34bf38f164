#include "common/backend/arena.h"

#include <utility>

#include "common/backend/transfer.h"

namespace plexus {

template <typename Pointer>
typename Pointer::element_type* Arena::Keep(absl::StatusOr<Pointer> made) {
  status_.Update(made.status());
  if (!made.ok()) return nullptr;
  auto* pointer = made->get();
  owned_.emplace_back(*std::move(made));
  return pointer;
}

std::byte* Arena::Allocate(size_t bytes) {
  return status_.ok() ? Keep(backend_->Allocate(bytes)) : nullptr;
}

ConstView Arena::Constant(std::span<const float> values, int64_t cols) {
  const TensorView view = Make(std::ssize(values) / cols, cols);
  if (status_.ok()) Upload(*backend_, values, view);
  return view;
}

IndexView Arena::Indices(std::span<const int32_t> values) {
  const View<int32_t> view = Make<int32_t>(std::ssize(values), 1);
  if (status_.ok()) backend_->UploadBytes(std::as_bytes(values), view.data());
  return view;
}

const Matrix* Arena::Pack(const MatrixSource& source) {
  return status_.ok() ? Keep(backend_->Pack(source)) : nullptr;
}

KvCache* Arena::MakeKvCache(int pages, int heads, int head_dim) {
  return status_.ok() ? Keep(backend_->MakeKvCache(pages, heads, head_dim)) : nullptr;
}

}  // namespace plexus
