#pragma once

#include <string>

#include "common/checkpoint/gguf/vocabulary.h"

namespace plexus::gguf {

// The file's tokenizer as the text of a tokenizer.json. One that merges by scores has
// "model.scores" in place of "model.merges", which only Plexus's tokenizer reads.
absl::StatusOr<std::string> WriteTokenizerJson(const GgufFile& file, const Vocabulary& vocabulary);

}  // namespace plexus::gguf
