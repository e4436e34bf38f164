#include "common/grammar/token_index.h"

#include <algorithm>

#include "common/base/integers.h"
#include "common/base/utf8.h"

namespace plexus::grammar {
namespace {

using State = Matcher::State;

// Longer tokens are few, and count as not plain.
constexpr int kLongestPlain = 16;

// Characters of one length in UTF-8. The bytes after the second are from 0x80 to 0xBF.
struct Characters {
  int length;
  uint8_t first[2];
  uint8_t second[2] = {0x80, 0xBF};
};

constexpr Characters kPlainCharacters[] = {
    {1, {' ', '"' - 1}}, {1, {'"' + 1, '\\' - 1}},        {1, {'\\' + 1, 0x7F}},
    {2, {0xC2, 0xDF}},   {3, {0xE0, 0xE0}, {0xA0, 0xBF}}, {3, {0xE1, 0xEC}},
    {3, {0xEE, 0xEF}},   {3, {0xED, 0xED}, {0x80, 0x9F}}, {4, {0xF0, 0xF0}, {0x90, 0xBF}},
    {4, {0xF1, 0xF3}},   {4, {0xF4, 0xF4}, {0x80, 0x8F}},
};

// The characters in a token, or 0 if it is not plain.
int PlainLength(std::string_view bytes) {
  int length = 0;
  while (!bytes.empty()) {
    const Utf8Char next = DecodeUtf8(bytes);
    if (next.state != Utf8Char::kValid || next.code_point < ' ' || next.code_point == '"' ||
        next.code_point == '\\' || ++length > kLongestPlain) {
      return 0;
    }
    bytes.remove_prefix(next.length);
  }
  return length;
}

// The state after any one plain character, if that is the same for all.
std::optional<State> AfterPlain(Matcher& matcher, State from) {
  constexpr uint8_t kContinuation[] = {0x80, 0xBF};
  std::optional<State> common;
  for (const Characters& characters : kPlainCharacters) {
    State state = from;
    for (int i = 0; i < characters.length; ++i) {
      const uint8_t* range = i == 0 ? characters.first : i == 1 ? characters.second : kContinuation;
      const State next = matcher.Next(state, range[0]);
      for (int byte = range[0] + 1; byte <= range[1]; ++byte) {
        if (matcher.Next(state, byte) != next) return std::nullopt;
      }
      state = next;
    }
    if (common.value_or(state) != state) return std::nullopt;
    common = state;
  }
  return common;
}

// How many plain characters may follow, if it does not matter which they are.
std::optional<int> PlainRoom(Matcher& matcher, State state) {
  for (int room = 0; room < kLongestPlain; ++room) {
    const std::optional<State> next = AfterPlain(matcher, state);
    if (!next) return std::nullopt;
    if (*next == Matcher::kDead) return room;
    if (std::exchange(state, *next) == *next) break;
  }
  return kLongestPlain;
}

}  // namespace

TokenIndex::Trie::Trie(const StringList& tokens, std::vector<TokenId> ids) {
  std::ranges::sort(ids, {}, [&](TokenId id) { return tokens[id]; });
  std::vector<size_t> path;  // The branches of the token before.
  const auto go_up_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) branches_[path.back()].end = branches_.size();
  };
  std::string_view previous;
  for (const TokenId id : ids) {
    const std::string_view bytes = tokens[id];
    if (bytes == previous) {
      twins_.emplace_back(branches_.back().token, id);
      continue;
    }
    go_up_to(std::ranges::mismatch(bytes, previous).in1 - bytes.begin());
    for (uint32_t depth = path.size(); depth < bytes.size(); ++depth) {
      path.push_back(branches_.size());
      branches_.push_back({static_cast<uint8_t>(bytes[depth]), depth, 0, -1});
    }
    branches_.back().token = id;
    depth_ = std::max(depth_, bytes.size());
    previous = bytes;
  }
  go_up_to(0);
  branches_.shrink_to_fit();
}

void TokenIndex::Trie::Allow(Matcher& matcher, State state, Mask& mask) const {
  std::vector<State> states(depth_ + 1, state);
  for (size_t i = 0; i < branches_.size();) {
    const Branch& branch = branches_[i];
    const State next = matcher.Next(states[branch.depth], branch.byte);
    if (next == Matcher::kDead) {
      i = branch.end;
      continue;
    }
    states[branch.depth + 1] = next;
    if (branch.token >= 0) SetAllowed(mask, branch.token, true);
    ++i;
  }
  for (const auto [first, twin] : twins_) {
    SetAllowed(mask, twin, (mask[first / 32] >> first % 32 & 1) != 0);
  }
}

TokenIndex::TokenIndex(StringList tokens)
    : tokens_(std::move(tokens)),
      plain_up_to_(kLongestPlain + 1, Mask(DivideUp(tokens_.size(), 32))) {
  std::vector<TokenId> plain;
  std::vector<TokenId> others;
  for (TokenId id = 0; id < tokens_.size(); ++id) {
    if (tokens_[id].empty()) continue;
    const int length = PlainLength(tokens_[id]);
    (length > 0 ? plain : others).push_back(id);
    for (int room = length; room > 0 && room <= kLongestPlain; ++room) {
      SetAllowed(plain_up_to_[room], id, true);
    }
  }
  plain_ = Trie(tokens_, std::move(plain));
  others_ = Trie(tokens_, std::move(others));
}

Mask TokenIndex::Allowed(Matcher& matcher, State state) const {
  const std::optional<int> room = PlainRoom(matcher, state);
  Mask mask = plain_up_to_[room.value_or(0)];
  if (!room) plain_.Allow(matcher, state, mask);
  others_.Allow(matcher, state, mask);
  return mask;
}

}  // namespace plexus::grammar
