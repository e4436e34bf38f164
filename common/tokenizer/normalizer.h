#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/tokenizer/spec.h"

namespace plexus {

// Text with a flag for each byte, which is easier to carry through edits than ranges are.
struct FlaggedText {
  std::string text;
  std::vector<bool> untrusted;
};

// Applies `steps` in order. What replaces an untrusted byte is untrusted.
FlaggedText Normalize(std::span<const TokenizerSpec::NormalizerStep> steps, FlaggedText text);

}  // namespace plexus
