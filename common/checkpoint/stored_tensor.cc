#include "common/checkpoint/stored_tensor.h"

#include <numeric>

#include "absl/log/check.h"

namespace plexus {

int64_t StoredTensor::size() const {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

DType StoredTensor::dtype() const {
  CHECK(type.has_value());
  return *type;
}

absl::Status StoredTensor::Read(int64_t first, int64_t count, std::byte* out) const {
  if (reader) return reader(first, count, out);
  return file->Read(offset + ByteSize(dtype(), first), std::span(out, ByteSize(dtype(), count)));
}

absl::Status ReadValues(const StoredTensor& tensor, int64_t first, std::span<float> values) {
  const int64_t count = std::ssize(values);
  const auto stored = std::make_unique_for_overwrite<std::byte[]>(ByteSize(tensor.dtype(), count));
  RETURN_IF_ERROR(tensor.Read(first, count, stored.get()));
  Widen(tensor.dtype(), stored.get(), values);
  return absl::OkStatus();
}

bool HasPrefix(const TensorIndex& tensors, std::string_view prefix) {
  const auto next = tensors.lower_bound(prefix);
  return next != tensors.end() && next->first.starts_with(prefix);
}

absl::Status CheckPlaces(const TensorIndex& tensors) {
  std::multimap<int64_t, const TensorIndex::value_type*> by_offset;
  for (const auto& item : tensors) by_offset.emplace(item.second.offset, &item);
  std::string_view previous;
  int64_t end = 0;
  for (const auto& [offset, item] : by_offset) {
    const auto& [name, tensor] = *item;
    const std::string path = tensor.file->path().string();
    if (offset + tensor.bytes > tensor.file->size()) {
      return Invalid("%s is truncated: it has %d bytes, but %s ends at %d; download it again", path,
                     tensor.file->size(), name, offset + tensor.bytes);
    }
    if (tensor.bytes == 0) continue;
    if (offset < end) {
      return Invalid("%s is damaged: the tensors %s and %s overlap", path, previous, name);
    }
    previous = name;
    end = offset + tensor.bytes;
  }
  return absl::OkStatus();
}

absl::Status MergeTensors(TensorIndex more, TensorIndex& tensors) {
  tensors.merge(more);
  if (more.empty()) return absl::OkStatus();
  const auto& [name, tensor] = *more.begin();
  return Invalid("tensor %s is in both %s and %s", name,
                 tensors[name].file->path().filename().string(),
                 tensor.file->path().filename().string());
}

}  // namespace plexus
