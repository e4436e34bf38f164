#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "common/base/status.h"

struct pcre2_real_code_8;

namespace plexus {

// A Unicode regular expression, as tokenizers write them for word splitting. Thread-safe.
class Regex {
 public:
  // Refuses a pattern that is malformed or can match the empty string.
  static absl::StatusOr<Regex> Compile(std::string_view pattern);

  // Calls `visit` with the bytes [begin, end) of each match in `text`, which must be valid UTF-8.
  // Stops at the first error, and gives up on a match that takes more than linear work.
  absl::Status ForEachMatch(std::string_view text,
                            absl::FunctionRef<absl::Status(size_t begin, size_t end)> visit) const;

 private:
  explicit Regex(pcre2_real_code_8* code);

  std::unique_ptr<pcre2_real_code_8, void (*)(pcre2_real_code_8*)> code_;
};

}  // namespace plexus
