#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/base/status.h"
#include "common/base/token_id.h"
#include "common/tokenizer/spec.h"
#include "common/tokenizer/vocabulary.h"

namespace plexus {

// Merges the characters of a word into tokens. Never gives a control token. Thread-safe.
class Bpe {
 public:
  // Lower ranks go first, and the leftmost among equals.
  struct Merge {
    int32_t rank = -1;
    TokenId joined = 0;
  };

  // Working memory, which one thread reuses from word to word.
  struct Scratch {
    struct Symbol {
      TokenId id;
      int32_t previous;
      int32_t next;
      Merge merge;  // With the next symbol.
    };
    std::vector<Symbol> symbols;
    std::vector<uint64_t> queue;
  };

  // Reads the merges and their options from `spec`. `vocabulary` must have its control tokens
  // marked, and outlive the result.
  static absl::StatusOr<Bpe> Create(const TokenizerSpec& spec, const Vocabulary& vocabulary);

  // Appends the tokens of `word`, which is UTF-8.
  absl::Status Encode(std::string_view word, Scratch& scratch, std::vector<TokenId>& ids) const;

 private:
  explicit Bpe(const Vocabulary& vocabulary) : vocabulary_(&vocabulary) {}

  absl::Status AddListedMerge(std::string_view left, std::string_view right, int32_t rank);
  void AddScoredMerges(std::span<const float> scores);
  void AddMerge(TokenId left, TokenId right, Merge merge);
  std::optional<TokenId> FindOrdinary(std::string_view spelling) const;
  bool HasByteTokens(std::string_view character) const;
  Merge FindMerge(TokenId left, TokenId right) const;

  // Adds a symbol to the current run, first merging the run if nothing can join the two.
  void Push(TokenId id, Scratch& scratch, std::vector<TokenId>& ids) const;
  void MergeRun(Scratch& scratch, std::vector<TokenId>& ids) const;

  const Vocabulary* vocabulary_;
  absl::flat_hash_map<std::pair<TokenId, TokenId>, Merge> merges_;
  // A hashed set of the character pairs that meet where some merge joins its halves. A word falls
  // into independent runs at every other pair, which keeps the queue small without a word split.
  std::vector<bool> seams_;
  std::array<TokenId, 256> byte_tokens_{};  // Negative for a byte without a token.
  std::optional<TokenId> unknown_;
  bool fuse_unknown_ = false;
  bool ignore_merges_ = false;
};

}  // namespace plexus
