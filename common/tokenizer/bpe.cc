#include "common/tokenizer/bpe.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/base/utf8.h"
#include "common/tokenizer/byte_tokens.h"
#include "common/tokenizer/quote.h"

namespace plexus {
namespace {

constexpr int32_t kNone = -1;
constexpr int kSeamBits = 22;
// Trying each cut of a token takes quadratic time. SentencePiece's own have at most 512 characters.
constexpr size_t kMaxScoredBytes = 2048;

// Hashes the last character of `left` with the first of `right`. Neither is empty.
size_t Seam(std::string_view left, std::string_view right) {
  size_t last = left.size() - 1;
  while (last > 0 && !StartsUtf8Char(left[last])) --last;
  const uint64_t pair =
      uint64_t{DecodeUtf8(left.substr(last)).code_point} << 21 | DecodeUtf8(right).code_point;
  return pair * 0x9E3779B97F4A7C15 >> (64 - kSeamBits);
}

}  // namespace

absl::StatusOr<Bpe> Bpe::Create(const TokenizerSpec& spec, const Vocabulary& vocabulary) {
  Bpe bpe(vocabulary);
  bpe.fuse_unknown_ = spec.fuse_unknown;
  bpe.ignore_merges_ = spec.ignore_merges;
  if (spec.unknown_token) {
    bpe.unknown_ = vocabulary.Find(*spec.unknown_token);
    if (!bpe.unknown_ || spec.unknown_token->empty()) {
      return Invalid("the unknown token %s is not in the vocabulary",
                     QuoteSpelling(*spec.unknown_token));
    }
  }
  for (int byte = 0; byte < 256; ++byte) {
    bpe.byte_tokens_[byte] =
        spec.byte_fallback ? bpe.FindOrdinary(ToByteToken(byte)).value_or(kNone) : kNone;
  }

  bpe.seams_.resize(size_t{1} << kSeamBits);
  bpe.AddScoredMerges(spec.scores);
  bpe.merges_.reserve(spec.merge_lefts.size());
  for (int i = 0; i < spec.merge_lefts.size(); ++i) {
    const absl::Status added = bpe.AddListedMerge(spec.merge_lefts[i], spec.merge_rights[i], i);
    if (!added.ok()) return At(absl::StrCat("merges[", i, "]"), added);
  }
  return bpe;
}

absl::Status Bpe::AddListedMerge(std::string_view left, std::string_view right, int32_t rank) {
  if (left.empty() || right.empty()) return Invalid("a merge must join two tokens, not one");
  const std::string joined = absl::StrCat(left, right);
  const std::array<std::string_view, 3> spellings = {left, right, joined};
  std::array<TokenId, 3> ids{};
  for (size_t i = 0; i < ids.size(); ++i) {
    const std::optional<TokenId> id = vocabulary_->Find(spellings[i]);
    if (!id) return Invalid("%s is not in the vocabulary", QuoteSpelling(spellings[i]));
    ids[i] = *id;
  }
  AddMerge(ids[0], ids[1], {rank, ids[2]});
  return absl::OkStatus();
}

void Bpe::AddScoredMerges(std::span<const float> scores) {
  std::vector<float> best_first(scores.begin(), scores.end());
  std::ranges::sort(best_first, std::greater());
  for (TokenId id = 0; id < std::ssize(scores); ++id) {
    const auto rank = static_cast<int32_t>(
        std::ranges::lower_bound(best_first, scores[id], std::greater()) - best_first.begin());
    const std::string_view spelling = vocabulary_->Spelling(id);
    if (spelling.size() > kMaxScoredBytes) continue;
    for (size_t cut = 1; cut < spelling.size(); ++cut) {
      const std::optional<TokenId> left = vocabulary_->Find(spelling.substr(0, cut));
      if (!left) continue;
      const std::optional<TokenId> right = vocabulary_->Find(spelling.substr(cut));
      if (right) AddMerge(*left, *right, {rank, id});
    }
  }
}

void Bpe::AddMerge(TokenId left, TokenId right, Merge merge) {
  if (vocabulary_->IsControl(merge.joined)) return;
  merges_.insert_or_assign({left, right}, merge);
  seams_[Seam(vocabulary_->Spelling(left), vocabulary_->Spelling(right))] = true;
}

std::optional<TokenId> Bpe::FindOrdinary(std::string_view spelling) const {
  const std::optional<TokenId> id = vocabulary_->Find(spelling);
  if (id && vocabulary_->IsControl(*id)) return std::nullopt;
  return id;
}

bool Bpe::HasByteTokens(std::string_view character) const {
  return std::ranges::all_of(character, [&](uint8_t byte) { return byte_tokens_[byte] != kNone; });
}

Bpe::Merge Bpe::FindMerge(TokenId left, TokenId right) const {
  const auto found = merges_.find({left, right});
  return found == merges_.end() ? Merge{} : found->second;
}

absl::Status Bpe::Encode(std::string_view word, Scratch& scratch, std::vector<TokenId>& ids) const {
  if (word.size() > std::numeric_limits<int32_t>::max()) {
    return Invalid("the text has a word of %d bytes, but the limit is 2 GiB", word.size());
  }
  if (const std::optional<TokenId> whole = ignore_merges_ ? FindOrdinary(word) : std::nullopt) {
    ids.push_back(*whole);
    return absl::OkStatus();
  }
  scratch.symbols.clear();
  bool after_unknown = false;
  while (!word.empty()) {
    const Utf8Char next = DecodeUtf8(word);
    const std::string_view character = word.substr(0, next.length);
    word.remove_prefix(next.length);
    const bool fused = std::exchange(after_unknown, false) && fuse_unknown_;
    if (const std::optional<TokenId> id = FindOrdinary(character)) {
      Push(*id, scratch, ids);
    } else if (HasByteTokens(character)) {
      for (const uint8_t byte : character) Push(byte_tokens_[byte], scratch, ids);
    } else if (unknown_) {
      if (vocabulary_->IsControl(*unknown_)) {
        return Invalid("the text holds U+%04X, which this model's vocabulary cannot spell",
                       uint32_t{next.code_point});
      }
      if (!fused) Push(*unknown_, scratch, ids);
      after_unknown = true;
    }
  }
  MergeRun(scratch, ids);
  return absl::OkStatus();
}

void Bpe::Push(TokenId id, Scratch& scratch, std::vector<TokenId>& ids) const {
  std::vector<Scratch::Symbol>& symbols = scratch.symbols;
  if (!symbols.empty() &&
      !seams_[Seam(vocabulary_->Spelling(symbols.back().id), vocabulary_->Spelling(id))]) {
    MergeRun(scratch, ids);
  }
  const auto position = static_cast<int32_t>(symbols.size());
  if (position > 0) symbols.back().next = position;
  symbols.push_back({.id = id, .previous = position - 1, .next = kNone});
}

void Bpe::MergeRun(Scratch& scratch, std::vector<TokenId>& ids) const {
  std::vector<Scratch::Symbol>& symbols = scratch.symbols;
  if (symbols.empty()) return;

  std::vector<uint64_t>& queue = scratch.queue;
  const auto rank_pair = [&](int32_t position) {
    Scratch::Symbol& symbol = symbols[position];
    symbol.merge = symbol.next == kNone ? Merge{} : FindMerge(symbol.id, symbols[symbol.next].id);
    if (symbol.merge.rank == kNone) return;
    queue.push_back(static_cast<uint64_t>(symbol.merge.rank) << 32 |
                    static_cast<uint32_t>(position));
    std::ranges::push_heap(queue, std::greater());
  };
  for (int32_t position = 0; position < std::ssize(symbols); ++position) rank_pair(position);

  while (!queue.empty()) {
    std::ranges::pop_heap(queue, std::greater());
    const auto rank = static_cast<int32_t>(queue.back() >> 32);
    const auto position = static_cast<int32_t>(queue.back());
    queue.pop_back();
    Scratch::Symbol& left = symbols[position];
    if (left.merge.rank != rank) continue;  // One of the pair has since been merged.

    Scratch::Symbol& right = symbols[left.next];
    right.merge = {};
    left.id = left.merge.joined;
    left.next = right.next;
    if (left.next != kNone) symbols[left.next].previous = position;
    if (left.previous != kNone) rank_pair(left.previous);
    rank_pair(position);
  }

  for (int32_t position = 0; position != kNone; position = symbols[position].next) {
    ids.push_back(symbols[position].id);
  }
  symbols.clear();
}

}  // namespace plexus
