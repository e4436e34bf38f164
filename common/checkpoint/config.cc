#include "common/checkpoint/config.h"

#include <cfloat>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/base/file.h"
#include "common/base/utf8.h"
#include "nlohmann/json.hpp"

namespace plexus {
namespace {

using Json = nlohmann::json;

const Json* UnlessNull(const Json& json) { return json.is_null() ? nullptr : &json; }

}  // namespace

struct Config::Document {
  std::string name;
  Json root;
  absl::Status status;
};

Config::Config(std::shared_ptr<Document> document, const Json* value, std::string path)
    : document_(std::move(document)), value_(value), path_(std::move(path)) {}

absl::StatusOr<Config> Config::Parse(std::string_view name, std::string_view text) {
  Json root;
  try {
    root = Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return Invalid("%s is not valid JSON: %s", name,
                   ToValidUtf8(what.substr(what.find("] ") + 2, 200)));
  }
  if (!root.is_object()) return Invalid("%s must hold a JSON object", name);
  return FromJson(name, std::move(root));
}

Config Config::FromJson(std::string_view name, Json root) {
  auto document = std::make_shared<Document>();
  document->name = name;
  document->root = std::move(root);
  return {document, UnlessNull(document->root), ""};
}

absl::StatusOr<Config> Config::Read(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file));
  return Parse(file.string(), text);
}

absl::StatusOr<Config> Config::ReadIfPresent(const std::filesystem::path& file) {
  return IsAbsent(file) ? Parse(file.string(), "{}") : Read(file);
}

const absl::Status& Config::status() const { return document_->status; }

bool Config::is_string() const { return present() && value_->is_string(); }

bool Config::is_object() const { return present() && value_->is_object(); }

Config Config::operator[](std::string_view key) const {
  const Json* member = nullptr;
  if (is_object()) {
    const auto found = value_->find(key);
    if (found != value_->end()) member = UnlessNull(*found);
  } else if (present()) {
    Refuse("it must be an object");
  }
  return {document_, member, absl::StrCat(path_, path_.empty() ? "" : ".", key)};
}

int64_t Config::Int(std::optional<int64_t> fallback, Range range) const {
  if (!present() && fallback) return *fallback;
  if (present() && value_->is_number_integer()) {
    const auto number = value_->get<int64_t>();
    const bool wrapped = value_->is_number_unsigned() && number < 0;
    if (!wrapped && number >= range.min && number <= range.max) return number;
  }
  Refuse(absl::StrFormat("it must be an integer from %d to %d", range.min, range.max));
  return range.min;
}

double Config::Number(std::optional<double> fallback) const {
  if (!present() && fallback) return *fallback;
  if (present() && value_->is_number()) {
    const auto number = value_->get<double>();
    if (number >= 0 && number <= FLT_MAX) return number;
  }
  Refuse("it must be a number, 0 or more");
  return 1;
}

double Config::Positive(std::optional<double> fallback) const {
  const double number = Number(fallback);
  if (number >= FLT_MIN) return number;
  Refuse("it must be more than 0");
  return 1;
}

double Config::SignedNumber() const {
  if (present() && value_->is_number() && !std::isnan(value_->get<double>())) {
    return value_->get<double>();
  }
  Refuse("it must be a number");
  return 0;
}

bool Config::Flag(bool fallback) const {
  if (present() && value_->is_boolean()) return value_->get<bool>();
  if (present()) Refuse("it must be true or false");
  return fallback;
}

std::string Config::String(std::optional<std::string_view> fallback) const {
  if (!present() && fallback) return std::string(*fallback);
  if (is_string()) return value_->get<std::string>();
  Refuse("it must be a string");
  return "";
}

std::vector<Config> Config::Items() const {
  if (!present()) return {};
  if (!value_->is_array()) return {*this};
  std::vector<Config> items;
  for (const Json& item : *value_) {
    items.push_back({document_, UnlessNull(item), absl::StrCat(path_, "[", items.size(), "]")});
  }
  return items;
}

std::vector<std::pair<std::string, Config>> Config::Members() const {
  std::vector<std::pair<std::string, Config>> members;
  if (is_object()) {
    for (const auto& item : value_->items()) {
      members.emplace_back(item.key(), (*this)[item.key()]);
    }
  } else if (present()) {
    Refuse("it must be an object");
  }
  return members;
}

void Config::Refuse(std::string_view reason) const {
  std::string shown = "missing";
  if (present()) {
    const Json& json = *value_;
    shown = json.is_object()  ? "an object"
            : json.is_array() ? absl::StrCat("a list of ", json.size())
                              : ToValidUtf8(json.dump().substr(0, 80));
  }
  document_->status.Update(Invalid("%s: %s is %s, but %s", document_->name, path_, shown, reason));
}

void Config::RefuseIfSet() const {
  if (!present()) return;
  const Json& json = *value_;
  if (json == false || json == 0 || json == "" || json.empty()) return;
  Refuse("Plexus does not implement that option");
}

}  // namespace plexus
