#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/base/utf8.h"

namespace plexus {

// Text from a tokenizer's file, as an error message shows it: quoted, on one line and short.
inline std::string QuoteSpelling(std::string_view text) {
  constexpr size_t kMaxBytes = 80;
  return absl::StrCat("\"", absl::Utf8SafeCEscape(ToValidUtf8(text.substr(0, kMaxBytes))),
                      text.size() > kMaxBytes ? "\"..." : "\"");
}

}  // namespace plexus
