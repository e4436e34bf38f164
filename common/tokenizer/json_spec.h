#pragma once

#include <string_view>

#include "common/base/status.h"
#include "common/tokenizer/spec.h"

namespace plexus {

// Reads the `tokenizers` package's tokenizer.json. An error names the field that is malformed or
// not supported. Truncation, padding and tokens to put after a text are settings for training, and
// are ignored: a prompt is never cut, padded or ended.
absl::StatusOr<TokenizerSpec> ParseTokenizerJson(std::string_view json);

}  // namespace plexus
