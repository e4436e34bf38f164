#include "common/tokenizer/json_steps.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

namespace plexus {
namespace {

using Node = TokenizerJsonNode;
using Spec = TokenizerSpec;

constexpr size_t kMaxSteps = 16;

// The word split that ByteLevel implies, which is GPT-2's.
constexpr std::string_view kByteLevelPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// The steps of a stage, with every Sequence, whose members are under `list_key`, opened.
absl::StatusOr<std::vector<Node>> Steps(const Node& stage, std::string_view list_key) {
  std::vector<Node> steps;
  if (!stage.present()) return steps;
  ASSIGN_OR_RETURN(const std::string_view type, stage["type"].String());
  if (type != "Sequence") return std::vector<Node>{stage};
  ASSIGN_OR_RETURN(const std::vector<Node> members, stage[list_key].Items());
  for (const Node& member : members) {
    ASSIGN_OR_RETURN(const std::vector<Node> inner, Steps(member, list_key));
    steps.insert(steps.end(), inner.begin(), inner.end());
    if (steps.size() > kMaxSteps) {
      return Invalid("%s has more than %d steps", stage.path(), kMaxSteps);
    }
  }
  return steps;
}

absl::StatusOr<std::string> NonEmptyString(const Node& node) {
  ASSIGN_OR_RETURN(const std::string_view text, node.String());
  if (text.empty()) return node.Expected("at least one character");
  return std::string(text);
}

std::string LiteralPattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (absl::ascii_ispunct(c)) pattern.push_back('\\');
    pattern.push_back(c);
  }
  return pattern;
}

absl::StatusOr<Spec::Replace> ReadReplace(const Node& step) {
  RETURN_IF_ERROR(step["pattern"]["Regex"].RequireOff());
  ASSIGN_OR_RETURN(std::string from, NonEmptyString(step["pattern"]["String"]));
  ASSIGN_OR_RETURN(const std::string_view to, step["content"].String());
  return Spec::Replace{std::move(from), std::string(to)};
}

absl::StatusOr<Spec::NormalizerStep> ReadNormalizerStep(const Node& step) {
  ASSIGN_OR_RETURN(const std::string_view type, step["type"].OneOf({"NFC", "Prepend", "Replace"}));
  if (type == "NFC") return Spec::Compose{};
  if (type == "Replace") return ReadReplace(step);
  ASSIGN_OR_RETURN(const std::string_view prefix, step["prepend"].String());
  return Spec::Prepend{std::string(prefix)};
}

absl::Status ReadSplit(const Node& step, std::vector<Spec::PreTokenizerStep>& steps) {
  RETURN_IF_ERROR(step["invert"].RequireOff());
  ASSIGN_OR_RETURN(const std::string_view behavior,
                   step["behavior"].OneOf({"Isolated", "MergedWithNext", "MergedWithPrevious"}));
  const bool is_regex = step["pattern"]["Regex"].present();
  ASSIGN_OR_RETURN(const std::string pattern,
                   NonEmptyString(step["pattern"][is_regex ? "Regex" : "String"]));
  steps.emplace_back(Spec::Split{.pattern = is_regex ? pattern : LiteralPattern(pattern),
                                 .cut_before = behavior != "MergedWithPrevious",
                                 .cut_after = behavior != "MergedWithNext"});
  return absl::OkStatus();
}

absl::Status ReadDigits(const Node& step, std::vector<Spec::PreTokenizerStep>& steps) {
  ASSIGN_OR_RETURN(const bool individual, step["individual_digits"].BoolOr(false));
  steps.emplace_back(Spec::Split{individual ? R"(\p{N})" : R"(\p{N}+)"});
  return absl::OkStatus();
}

absl::Status ReadByteLevel(const Node& step, std::vector<Spec::PreTokenizerStep>& steps) {
  ASSIGN_OR_RETURN(const bool add_space, step["add_prefix_space"].BoolOr(true));
  ASSIGN_OR_RETURN(const bool use_regex, step["use_regex"].BoolOr(true));
  if (add_space) steps.emplace_back(Spec::EnsurePrefix{" "});
  if (use_regex) steps.emplace_back(Spec::Split{std::string(kByteLevelPattern)});
  steps.emplace_back(Spec::ByteAlphabet{});
  return absl::OkStatus();
}

absl::Status ReadMetaspace(const Node& step, std::vector<Spec::PreTokenizerStep>& steps) {
  ASSIGN_OR_RETURN(const std::string mark, NonEmptyString(step["replacement"]));
  ASSIGN_OR_RETURN(const bool split, step["split"].BoolOr(true));
  // Older files have `add_prefix_space` in place of the scheme.
  ASSIGN_OR_RETURN(const bool add_space, step["add_prefix_space"].BoolOr(true));
  std::string_view scheme = add_space ? "always" : "never";
  if (step["prepend_scheme"].present()) {
    ASSIGN_OR_RETURN(scheme, step["prepend_scheme"].OneOf({"always", "first", "never"}));
  }
  steps.emplace_back(Spec::Replace{" ", mark});
  if (scheme != "never") {
    steps.emplace_back(Spec::EnsurePrefix{.prefix = mark, .first_piece_only = scheme == "first"});
  }
  if (split) steps.emplace_back(Spec::Split{.pattern = LiteralPattern(mark), .cut_after = false});
  return absl::OkStatus();
}

absl::Status ReadPreTokenizerStep(const Node& step, std::vector<Spec::PreTokenizerStep>& steps) {
  ASSIGN_OR_RETURN(const std::string_view type,
                   step["type"].OneOf({"ByteLevel", "Digits", "Metaspace", "Split"}));
  if (type == "ByteLevel") return ReadByteLevel(step, steps);
  if (type == "Digits") return ReadDigits(step, steps);
  if (type == "Metaspace") return ReadMetaspace(step, steps);
  return ReadSplit(step, steps);
}

absl::Status ReadPostProcessorStep(const Node& step, std::vector<TokenId>& prompt_prefix) {
  ASSIGN_OR_RETURN(const std::string_view type,
                   step["type"].OneOf({"ByteLevel", "TemplateProcessing"}));
  if (type == "ByteLevel") return absl::OkStatus();  // It changes only offsets.
  ASSIGN_OR_RETURN(const std::vector<Node> items, step["single"].Items());
  std::vector<TokenId> prefix;
  for (const Node& item : items) {
    if (item["Sequence"].present()) break;
    ASSIGN_OR_RETURN(const std::string_view name, item["SpecialToken"]["id"].String());
    ASSIGN_OR_RETURN(const std::vector<Node> ids, step["special_tokens"][name]["ids"].Items());
    for (const Node& node : ids) {
      ASSIGN_OR_RETURN(const TokenId id, node.Id());
      prefix.push_back(id);
    }
  }
  prompt_prefix.insert(prompt_prefix.begin(), prefix.begin(), prefix.end());
  return absl::OkStatus();
}

// Accepts only the Strip that undoes a space put before the whole text, which a reply is not.
absl::Status CheckStrip(const Node& step) {
  RETURN_IF_ERROR(step["content"].OneOf({" "}).status());
  RETURN_IF_ERROR(step["stop"].RequireOff());
  ASSIGN_OR_RETURN(const int count, step["start"].Id());
  return count <= 1 ? absl::OkStatus() : step["start"].Expected("0 or 1");
}

// Each token must have bytes of its own, which limits what may follow the joining of tokens.
absl::StatusOr<Spec::Decoding> ReadDecoder(const Node& decoder) {
  if (!decoder.present()) return decoder.Expected("an object");
  ASSIGN_OR_RETURN(const std::vector<Node> steps, Steps(decoder, "decoders"));
  Spec::Decoding decoding;
  bool joined = false;
  for (const Node& step : steps) {
    ASSIGN_OR_RETURN(
        const std::string_view type,
        joined ? step["type"].OneOf({"Fuse", "Strip"})
               : step["type"].OneOf({"ByteFallback", "ByteLevel", "Fuse", "Metaspace", "Replace"}));
    if (type == "Replace") {
      ASSIGN_OR_RETURN(Spec::Replace replace, ReadReplace(step));
      decoding.replacements.push_back(std::move(replace));
    } else if (type == "Metaspace") {
      ASSIGN_OR_RETURN(std::string mark, NonEmptyString(step["replacement"]));
      decoding.replacements.push_back({std::move(mark), " "});
    } else if (type == "Strip") {
      RETURN_IF_ERROR(CheckStrip(step));
    }
    decoding.byte_tokens |= type == "ByteFallback";
    decoding.byte_alphabet |= type == "ByteLevel";
    joined |= type == "ByteLevel" || type == "Fuse";
  }
  return decoding;
}

}  // namespace

absl::Status ReadTokenizerSteps(const Node& root, Spec& spec) {
  ASSIGN_OR_RETURN(std::vector<Node> steps, Steps(root["normalizer"], "normalizers"));
  for (const Node& step : steps) {
    ASSIGN_OR_RETURN(Spec::NormalizerStep edit, ReadNormalizerStep(step));
    spec.normalizer.push_back(std::move(edit));
  }
  ASSIGN_OR_RETURN(steps, Steps(root["pre_tokenizer"], "pretokenizers"));
  for (const Node& step : steps) RETURN_IF_ERROR(ReadPreTokenizerStep(step, spec.pre_tokenizer));
  ASSIGN_OR_RETURN(steps, Steps(root["post_processor"], "processors"));
  for (const Node& step : steps) RETURN_IF_ERROR(ReadPostProcessorStep(step, spec.prompt_prefix));
  ASSIGN_OR_RETURN(spec.decoding, ReadDecoder(root["decoder"]));
  return absl::OkStatus();
}

}  // namespace plexus
