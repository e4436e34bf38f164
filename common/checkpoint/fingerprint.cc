#include "common/checkpoint/fingerprint.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xxhash.h"

namespace plexus {

absl::StatusOr<std::string> Fingerprint(const TensorIndex& tensors, std::string_view settings) {
  constexpr int64_t kSampleBytes = 1024;
  std::string content(settings);
  for (const auto& [name, tensor] : tensors) {
    absl::StrAppend(&content, "\n", name, " ", tensor.type_name, " ",
                    absl::StrJoin(tensor.shape, ","), " ");
    // From the middle, since a table's first rows are often padding that training leaves alone.
    std::string sample(std::min(tensor.bytes, kSampleBytes), '\0');
    RETURN_IF_ERROR(tensor.file->Read(tensor.offset + (tensor.bytes - std::ssize(sample)) / 2,
                                      std::as_writable_bytes(std::span(sample))));
    content += sample;
  }
  return absl::StrFormat("%016x", XXH3_64bits(content.data(), content.size()));
}

}  // namespace plexus
