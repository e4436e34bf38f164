#include "common/tokenizer/vocabulary.h"

#include <utility>

namespace plexus {

Vocabulary::Vocabulary(StringList tokens)
    : tokens_(std::move(tokens)),
      index_(0, BySpelling{&tokens_}, BySpelling{&tokens_}),
      control_(size()) {
  index_.reserve(size());
  for (TokenId id = 0; id < size(); ++id) index_.insert(id);
}

std::optional<TokenId> Vocabulary::Find(std::string_view spelling) const {
  const auto found = index_.find(spelling);
  if (found == index_.end()) return std::nullopt;
  return *found;
}

}  // namespace plexus
