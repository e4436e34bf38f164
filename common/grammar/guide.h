#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "common/base/digest_cache.h"
#include "common/grammar/token_index.h"

namespace plexus::grammar {

using MaskCache = DigestCache<Mask>;

// Follows one reply through its grammar, and says which tokens may come next. After an error, which
// is InvalidArgument, it is of no more use. Not thread-safe.
class Guide {
 public:
  // `grammar` and `stop_ids` must be valid for `tokens`. The stop tokens are allowed where the
  // grammar may end, and nowhere else. Only guides with the same `salt` share masks. `grammar`,
  // `tokens` and `cache` must outlive the guide.
  Guide(const Grammar& grammar, std::span<const TokenId> stop_ids, std::string_view salt,
        const TokenIndex& tokens, MaskCache& cache);

  absl::Status Accept(TokenId id);

  // Allows at least one token.
  absl::StatusOr<std::shared_ptr<const Mask>> NextMask();

 private:
  absl::Status CheckBudget() const;

  const std::vector<TokenId> stop_ids_;
  absl::flat_hash_set<TokenId> named_;
  const TokenIndex& tokens_;
  MaskCache& cache_;
  Digest digest_;
  Budget budget_;
  Matcher matcher_;
  Matcher::State state_;
};

}  // namespace plexus::grammar
