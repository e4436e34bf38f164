#include "common/tokenizer/added_tokens.h"

#include <unicode/uchar.h>

#include <algorithm>

#include "common/base/utf8.h"

namespace plexus {
namespace {

bool IsSpace(char32_t c) { return u_isUWhiteSpace(static_cast<UChar32>(c)) != 0; }

size_t EndOfSpace(std::string_view text, size_t position) {
  while (position < text.size()) {
    const Utf8Char next = DecodeUtf8(text.substr(position));
    if (!IsSpace(next.code_point)) break;
    position += next.length;
  }
  return position;
}

size_t StartOfSpace(std::string_view text, size_t position, size_t limit) {
  while (position > limit) {
    size_t start = position - 1;
    while (start > limit && !StartsUtf8Char(text[start])) --start;
    if (!IsSpace(DecodeUtf8(text.substr(start)).code_point)) break;
    position = start;
  }
  return position;
}

}  // namespace

void AddedTokens::Add(std::string_view spelling, const TokenizerSpec::AddedToken& token) {
  if (spelling.empty()) return;
  first_bytes_[static_cast<uint8_t>(spelling.front())] = true;
  int32_t node = 0;
  for (const char byte : spelling) {
    const auto [edge, is_new] = edges_.try_emplace({node, byte}, nodes_.size());
    if (is_new) nodes_.emplace_back();
    node = edge->second;
  }
  if (!nodes_[node]) nodes_[node] = token;
}

AddedTokens::Match AddedTokens::LongestAt(const FlaggedText& text, size_t begin) const {
  Match longest;
  if (!first_bytes_[static_cast<uint8_t>(text.text[begin])]) return longest;
  int32_t node = 0;
  bool untrusted = false;
  for (size_t position = begin; position < text.text.size(); ++position) {
    const auto edge = edges_.find({node, text.text[position]});
    if (edge == edges_.end()) break;
    node = edge->second;
    untrusted = untrusted || text.untrusted[position];
    const std::optional<TokenizerSpec::AddedToken>& token = nodes_[node];
    if (token && !(token->control && untrusted)) longest = {&*token, position + 1};
  }
  return longest;
}

absl::Status AddedTokens::Extract(const FlaggedText& text, std::vector<TokenId>& ids,
                                  absl::FunctionRef<absl::Status(ByteRange)> between) const {
  size_t done = 0;
  size_t space_end = 0;  // Remembered so that no run of spaces is scanned twice.
  for (size_t position = 0; position < text.text.size();) {
    const auto [token, end] = LongestAt(text, position);
    if (token == nullptr) {
      ++position;
      continue;
    }
    const size_t begin = token->strip_left ? StartOfSpace(text.text, position, done) : position;
    if (done < begin) {
      RETURN_IF_ERROR(between({done, begin}));
    }
    ids.push_back(token->id);
    position = done = end;
    if (token->strip_right) done = space_end = EndOfSpace(text.text, std::max(end, space_end));
  }
  return done < text.text.size() ? between({done, text.text.size()}) : absl::OkStatus();
}

}  // namespace plexus
