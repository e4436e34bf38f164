#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/base/status.h"
#include "common/tokenizer/regex.h"
#include "common/tokenizer/spec.h"

namespace plexus {

// Cuts text into the words that are merged apart, spelled as in the vocabulary. Thread-safe.
class PreTokenizer {
 public:
  using WordVisitor = absl::FunctionRef<absl::Status(std::string_view word)>;

  static absl::StatusOr<PreTokenizer> Create(
      std::span<const TokenizerSpec::PreTokenizerStep> steps);

  // `piece` is valid UTF-8, and `first` says that it opens the whole text. No word is empty.
  absl::Status ForEachWord(std::string_view piece, bool first, WordVisitor visit) const {
    return RunFrom(0, piece, first, visit);
  }

 private:
  struct Split {
    Regex regex;
    bool cut_before;
    bool cut_after;
  };
  using Step = std::variant<TokenizerSpec::Replace, TokenizerSpec::EnsurePrefix, Split,
                            TokenizerSpec::ByteAlphabet>;

  absl::Status RunFrom(size_t step, std::string_view piece, bool first, WordVisitor visit) const;
  absl::Status RunSplit(size_t step, std::string_view piece, bool first, WordVisitor visit) const;

  std::vector<Step> steps_;
};

}  // namespace plexus
