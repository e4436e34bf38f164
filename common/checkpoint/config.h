#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "nlohmann/json_fwd.hpp"

namespace plexus {

// A place in a JSON file, which may hold nothing; null counts as nothing. So that a long run of
// reads needs one check, the first failure is kept in status(), naming the file and the key, and a
// read that fails returns a harmless value. Copies share the file and the status.
class Config {
 public:
  struct Range {
    int64_t min;
    int64_t max;
  };
  // Large enough for any dimension of a model, and small enough that products do not overflow.
  static constexpr Range kSize = {1, 1 << 24};
  static constexpr Range kSizeOrZero = {0, 1 << 24};

  // `text` must be a JSON object. `name` is what errors call it.
  static absl::StatusOr<Config> Parse(std::string_view name, std::string_view text);
  static Config FromJson(std::string_view name, nlohmann::json root);
  static absl::StatusOr<Config> Read(const std::filesystem::path& file);
  // As Read, but a missing file is an empty object.
  static absl::StatusOr<Config> ReadIfPresent(const std::filesystem::path& file);

  const absl::Status& status() const;

  Config operator[](std::string_view key) const;
  // This place if it holds something, and otherwise `other`.
  Config Or(const Config& other) const { return present() ? *this : other; }

  bool present() const { return value_ != nullptr; }
  bool is_string() const;
  bool is_object() const;

  // Each of these fails on another type, and on nothing unless it is given a fallback.
  int64_t Int(std::optional<int64_t> fallback = {}, Range range = kSize) const;
  // A number that is not negative.
  double Number(std::optional<double> fallback = {}) const;
  // A number above zero.
  double Positive(std::optional<double> fallback = {}) const;
  // Any number but NaN.
  double SignedNumber() const;
  bool Flag(bool fallback) const;
  std::string String(std::optional<std::string_view> fallback = {}) const;

  // A list's items. Any other value is a list of one, and nothing is an empty list.
  std::vector<Config> Items() const;
  // An object's members, by key.
  std::vector<std::pair<std::string, Config>> Members() const;

  // Fails with "<file>: <key> is <value>, but <reason>".
  void Refuse(std::string_view reason) const;
  // Refuses an option that we do not implement, unless it is absent, false, zero or empty.
  void RefuseIfSet() const;

 private:
  struct Document;

  Config(std::shared_ptr<Document> document, const nlohmann::json* value, std::string path);

  std::shared_ptr<Document> document_;
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace plexus
