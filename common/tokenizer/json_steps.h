#pragma once

#include "common/base/status.h"
#include "common/tokenizer/json_node.h"
#include "common/tokenizer/spec.h"

namespace plexus {

// Reads the normalizer, pre_tokenizer, post_processor and decoder of a tokenizer.json into `spec`.
absl::Status ReadTokenizerSteps(const TokenizerJsonNode& root, TokenizerSpec& spec);

}  // namespace plexus
