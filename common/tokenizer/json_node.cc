#include "common/tokenizer/json_node.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/tokenizer/quote.h"

namespace plexus {
namespace {

std::string Describe(const std::optional<simdjson::dom::element>& value) {
  if (!value) return "missing";
  if (value->is_object()) return "an object";
  if (value->is_array()) return "an array";
  if (value->is_string()) return QuoteSpelling(value->get_string().value_unsafe());
  return simdjson::minify(*value);
}

}  // namespace

TokenizerJsonNode TokenizerJsonNode::operator[](std::string_view key) const {
  std::string path = absl::StrCat(path_, path_.empty() ? "" : ".", key);
  simdjson::dom::element member;
  if (!value_ || value_->at_key(key).get(member) != simdjson::SUCCESS || member.is_null()) {
    return {std::nullopt, std::move(path)};
  }
  return {member, std::move(path)};
}

template <typename T>
absl::StatusOr<T> TokenizerJsonNode::As(std::string_view expected) const {
  T result{};
  if (!value_ || value_->get(result) != simdjson::SUCCESS) return Expected(expected);
  return result;
}

absl::StatusOr<std::string_view> TokenizerJsonNode::String() const {
  return As<std::string_view>("a string");
}

absl::StatusOr<std::string_view> TokenizerJsonNode::OneOf(
    std::initializer_list<std::string_view> supported) const {
  ASSIGN_OR_RETURN(const std::string_view text, String());
  if (std::ranges::count(supported, text) > 0) return text;
  return Invalid("%s is %s, which is not supported; Plexus implements %s", path_,
                 QuoteSpelling(text), absl::StrJoin(supported, ", "));
}

absl::StatusOr<bool> TokenizerJsonNode::BoolOr(bool fallback) const {
  if (!value_) return fallback;
  return As<bool>("true or false");
}

absl::StatusOr<TokenId> TokenizerJsonNode::Id() const {
  constexpr std::string_view kExpected = "a whole number from 0 to 2147483647";
  ASSIGN_OR_RETURN(const uint64_t id, As<uint64_t>(kExpected));
  if (id > std::numeric_limits<TokenId>::max()) return Expected(kExpected);
  return static_cast<TokenId>(id);
}

absl::StatusOr<std::vector<TokenizerJsonNode>> TokenizerJsonNode::Items() const {
  ASSIGN_OR_RETURN(const simdjson::dom::array array, Array());
  std::vector<TokenizerJsonNode> items;
  for (const simdjson::dom::element item : array) {
    items.push_back({item, absl::StrCat(path_, "[", items.size(), "]")});
  }
  return items;
}

absl::StatusOr<simdjson::dom::array> TokenizerJsonNode::Array() const {
  return As<simdjson::dom::array>("an array");
}

absl::StatusOr<simdjson::dom::object> TokenizerJsonNode::Object() const {
  return As<simdjson::dom::object>("an object");
}

absl::Status TokenizerJsonNode::RequireOff() const {
  const std::string value = Describe(value_);
  if (!value_ || value == "false" || value == "0" || value == "0.0" || value == "\"\"") {
    return absl::OkStatus();
  }
  return Invalid("%s is %s, but that option is not supported", path_, value);
}

absl::Status TokenizerJsonNode::Expected(std::string_view expected) const {
  return Invalid("%s is %s, but must be %s", path_.empty() ? "the file" : path_, Describe(value_),
                 expected);
}

}  // namespace plexus
