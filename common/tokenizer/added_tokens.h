#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "common/base/marked_text.h"
#include "common/base/status.h"
#include "common/tokenizer/normalizer.h"
#include "common/tokenizer/spec.h"

namespace plexus {

// Finds added tokens in text: the leftmost, and of those the longest. Where a control token would
// take in an untrusted byte, the search goes on as if that token did not exist.
class AddedTokens {
 public:
  void Add(std::string_view spelling, const TokenizerSpec::AddedToken& token);

  // Goes through `text` in order, appending its added tokens to `ids` and calling `between` for
  // each stretch of other text.
  absl::Status Extract(const FlaggedText& text, std::vector<TokenId>& ids,
                       absl::FunctionRef<absl::Status(ByteRange)> between) const;

 private:
  struct Match {
    const TokenizerSpec::AddedToken* token = nullptr;
    size_t end = 0;
  };
  Match LongestAt(const FlaggedText& text, size_t begin) const;

  // A trie of the spellings' bytes, whose root is node 0.
  std::vector<std::optional<TokenizerSpec::AddedToken>> nodes_ = {std::nullopt};
  absl::flat_hash_map<std::pair<int32_t, char>, int32_t> edges_;
  std::bitset<256> first_bytes_;
};

}  // namespace plexus
