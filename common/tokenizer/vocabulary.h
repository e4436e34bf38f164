#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "common/base/token_id.h"
#include "common/tokenizer/string_list.h"

namespace plexus {

// The tokens by id and by spelling, and which of them are control tokens.
class Vocabulary {
 public:
  explicit Vocabulary(StringList tokens);
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary& operator=(const Vocabulary&) = delete;

  int size() const { return tokens_.size(); }
  bool Has(TokenId id) const { return id >= 0 && id < size(); }

  // The lowest id with this spelling.
  std::optional<TokenId> Find(std::string_view spelling) const;

  // These require Has(id).
  std::string_view Spelling(TokenId id) const { return tokens_[id]; }
  bool IsControl(TokenId id) const { return control_[id]; }
  void MarkControl(TokenId id) { control_[id] = true; }

 private:
  // Hashes and compares ids by their spellings, so that the index holds four bytes a token.
  struct BySpelling {
    using is_transparent = void;

    std::string_view Text(TokenId id) const { return (*tokens)[id]; }
    static std::string_view Text(std::string_view text) { return text; }
    size_t operator()(const auto& key) const { return absl::HashOf(Text(key)); }
    bool operator()(const auto& a, const auto& b) const { return Text(a) == Text(b); }

    const StringList* tokens;
  };

  const StringList tokens_;
  absl::flat_hash_set<TokenId, BySpelling, BySpelling> index_;
  std::vector<bool> control_;
};

}  // namespace plexus
