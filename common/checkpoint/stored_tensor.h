#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/file.h"
#include "common/tensor/dtype.h"

namespace plexus {

using Shape = std::vector<int64_t>;  // Slowest dimension first.

// A tensor in a file. Its bytes are known to lie within the file and, if `type` is set and
// `reader` is not, to be as many as its shape needs.
struct StoredTensor {
  using Reader = std::function<absl::Status(int64_t first, int64_t count, std::byte* out)>;

  // The number of values.
  int64_t size() const;
  // `type`, which must be set.
  DType dtype() const;

  // Reads `count` values in their type, from value `first` on. Both are whole blocks or, if there
  // is a `reader`, whole rows of the first dimension. Thread-safe.
  absl::Status Read(int64_t first, int64_t count, std::byte* out) const;

  std::string type_name;      // As the file has it.
  std::optional<DType> type;  // Unset if it is not one that weights may have.
  Shape shape;
  std::shared_ptr<const File> file;
  int64_t offset = 0;
  int64_t bytes = 0;
  // Set if the file has the values in another arrangement. See tensor_views.h.
  Reader reader;
};

using TensorIndex = std::map<std::string, StoredTensor, std::less<>>;

// Reads and decodes `values.size()` values of a tensor, from value `first` on.
absl::Status ReadValues(const StoredTensor& tensor, int64_t first, std::span<float> values);

// Whether any tensor's name starts with `prefix`.
bool HasPrefix(const TensorIndex& tensors, std::string_view prefix);

// Refuses one file's tensors unless they lie within it and apart.
absl::Status CheckPlaces(const TensorIndex& tensors);

// Adds another file's tensors, and refuses a name that is in both.
absl::Status MergeTensors(TensorIndex more, TensorIndex& tensors);

}  // namespace plexus
