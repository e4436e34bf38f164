#include "common/grammar/guide.h"

#include <algorithm>
#include <array>
#include <utility>

namespace plexus::grammar {
namespace {

// For one token and the mask after it: some tenths of a second, and about 100 MB.
constexpr int64_t kWorkPerToken = 12'000'000;
// A state takes over 1 KB, and a long string with a length limit has new ones at each character.
constexpr int kMostStates = 2048;

}  // namespace

Guide::Guide(const Grammar& grammar, std::span<const TokenId> stop_ids, std::string_view salt,
             const TokenIndex& tokens, MaskCache& cache)
    : stop_ids_(stop_ids.begin(), stop_ids.end()),
      tokens_(tokens),
      cache_(cache),
      budget_(kWorkPerToken),
      matcher_(grammar, budget_),
      state_(matcher_.Start()) {
  for (const Node& node : grammar.nodes) {
    if (node.kind == Node::Kind::kToken) named_.insert(node.token);
  }
  Hasher hasher;
  AddTo(hasher.Add(salt).Add(stop_ids_), grammar);
  digest_ = hasher.Finish();
}

absl::Status Guide::CheckBudget() const {
  return budget_.exhausted() ? Invalid("the grammar has too many alternatives at one place")
                             : absl::OkStatus();
}

absl::Status Guide::Accept(TokenId id) {
  RETURN_IF_ERROR(CheckBudget());
  budget_ = Budget(kWorkPerToken);
  const std::string_view bytes = tokens_.bytes(id);
  if (named_.contains(id) || bytes.empty()) {
    state_ = matcher_.NextToken(state_, id);
  } else {
    for (const char byte : bytes) state_ = matcher_.Next(state_, byte);
  }
  RETURN_IF_ERROR(CheckBudget());
  if (state_ == Matcher::kDead) return Invalid("the grammar does not allow the token %d here", id);
  if (matcher_.state_count() > kMostStates) state_ = matcher_.KeepOnly(state_);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Mask>> Guide::NextMask() {
  const Digest key = Hasher().Add(digest_).Add(std::array{matcher_.Hash(state_)}).Finish();
  if (std::shared_ptr<const Mask> known = cache_.Find(key)) return known;

  Mask mask = tokens_.Allowed(matcher_, state_);
  for (const TokenId id : named_) {
    SetAllowed(mask, id, matcher_.NextToken(state_, id) != Matcher::kDead);
  }
  for (const TokenId id : stop_ids_) SetAllowed(mask, id, matcher_.IsComplete(state_));
  RETURN_IF_ERROR(CheckBudget());
  if (std::ranges::all_of(mask, [](uint32_t word) { return word == 0; })) {
    return Invalid("the grammar needs text that no token of this model spells");
  }
  if (matcher_.state_count() > kMostStates) state_ = matcher_.KeepOnly(state_);

  constexpr int64_t kEntryBytes = 256;
  auto result = std::make_shared<const Mask>(std::move(mask));
  cache_.Add(key, result, std::ssize(*result) * int64_t{sizeof(uint32_t)} + kEntryBytes);
  return result;
}

}  // namespace plexus::grammar
