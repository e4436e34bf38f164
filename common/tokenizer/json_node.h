#pragma once

#include <simdjson.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/base/token_id.h"

namespace plexus {

// A place in a tokenizer.json, which errors name. A null value counts as missing, and so does a
// member of what is not an object. The parser must outlive the node and the strings that it gives.
class TokenizerJsonNode {
 public:
  explicit TokenizerJsonNode(simdjson::dom::element root) : value_(root) {}

  TokenizerJsonNode operator[](std::string_view key) const;
  bool present() const { return value_.has_value(); }

  absl::StatusOr<std::string_view> String() const;
  absl::StatusOr<std::string_view> OneOf(std::initializer_list<std::string_view> supported) const;
  absl::StatusOr<bool> BoolOr(bool fallback) const;
  absl::StatusOr<TokenId> Id() const;
  absl::StatusOr<std::vector<TokenizerJsonNode>> Items() const;

  // For the large parts, where a node for each entry would be too slow.
  absl::StatusOr<simdjson::dom::array> Array() const;
  absl::StatusOr<simdjson::dom::object> Object() const;

  // Refuses an option unless it is missing, false, zero or an empty string.
  absl::Status RequireOff() const;

  // An error that says what is here, and that `expected` should be.
  absl::Status Expected(std::string_view expected) const;

  const std::string& path() const { return path_; }

 private:
  TokenizerJsonNode(std::optional<simdjson::dom::element> value, std::string path)
      : value_(value), path_(std::move(path)) {}

  template <typename T>
  absl::StatusOr<T> As(std::string_view expected) const;

  std::optional<simdjson::dom::element> value_;
  std::string path_;
};

}  // namespace plexus
