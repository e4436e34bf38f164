#include "common/tokenizer/json_spec.h"

#include <simdjson.h>

#include <cstdint>
#include <vector>

#include "common/tokenizer/json_node.h"
#include "common/tokenizer/json_steps.h"
#include "common/tokenizer/quote.h"

namespace plexus {
namespace {

using Node = TokenizerJsonNode;

absl::Status ReadOptions(const Node& model, TokenizerSpec& spec) {
  if (model["type"].present()) {  // The oldest files leave it out.
    RETURN_IF_ERROR(model["type"].OneOf({"BPE"}).status());
  }
  for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    RETURN_IF_ERROR(model[option].RequireOff());
  }
  ASSIGN_OR_RETURN(spec.byte_fallback, model["byte_fallback"].BoolOr(false));
  ASSIGN_OR_RETURN(spec.ignore_merges, model["ignore_merges"].BoolOr(false));
  ASSIGN_OR_RETURN(spec.fuse_unknown, model["fuse_unk"].BoolOr(false));
  if (model["unk_token"].present()) {
    ASSIGN_OR_RETURN(spec.unknown_token, model["unk_token"].String());
  }
  return absl::OkStatus();
}

absl::Status ReadVocabulary(const Node& node, StringList& tokens) {
  ASSIGN_OR_RETURN(const simdjson::dom::object entries, node.Object());
  size_t count = 0;  // The object's own size saturates.
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) ++count;

  // Distinct ids below the count leave no gap, so every entry gets filled.
  std::vector<std::string_view> by_id(count);
  for (const auto [spelling, value] : entries) {
    uint64_t id = 0;
    if (value.get(id) != simdjson::SUCCESS || id >= count) {
      return Invalid("%s: the id of %s must be a whole number below %d, the number of tokens",
                     node.path(), QuoteSpelling(spelling), count);
    }
    if (by_id[id].data() != nullptr) {
      return Invalid("%s: %s and %s both have id %d", node.path(), QuoteSpelling(by_id[id]),
                     QuoteSpelling(spelling), id);
    }
    by_id[id] = spelling;
  }
  for (const std::string_view spelling : by_id) tokens.Add(spelling);
  return absl::OkStatus();
}

// A merge is "left right", or ["left", "right"] in files whose tokens may hold spaces.
bool SplitMerge(simdjson::dom::element merge, std::string_view& left, std::string_view& right) {
  if (std::string_view text; merge.get(text) == simdjson::SUCCESS) {
    const size_t space = text.find(' ');
    if (space == std::string_view::npos || space != text.rfind(' ')) return false;
    left = text.substr(0, space);
    right = text.substr(space + 1);
    return true;
  }
  simdjson::dom::array pair;
  return merge.get(pair) == simdjson::SUCCESS && pair.size() == 2 &&
         pair.at(0).get(left) == simdjson::SUCCESS && pair.at(1).get(right) == simdjson::SUCCESS;
}

absl::Status ReadMerges(const Node& node, TokenizerSpec& spec) {
  ASSIGN_OR_RETURN(const simdjson::dom::array merges, node.Array());
  for (const simdjson::dom::element merge : merges) {
    std::string_view left;
    std::string_view right;
    if (!SplitMerge(merge, left, right)) {
      return Invalid("%s[%d] must be two tokens, as a pair or with one space between them",
                     node.path(), spec.merge_lefts.size());
    }
    spec.merge_lefts.Add(left);
    spec.merge_rights.Add(right);
  }
  return absl::OkStatus();
}

// Not part of the `tokenizers` package's format: this is how a SentencePiece vocabulary arrives.
absl::Status ReadScores(const Node& node, TokenizerSpec& spec) {
  ASSIGN_OR_RETURN(const simdjson::dom::array scores, node.Array());
  for (const simdjson::dom::element item : scores) {
    double score = 0;
    if (item.get(score) != simdjson::SUCCESS) return node.Expected("a list of numbers");
    spec.scores.push_back(static_cast<float>(score));
  }
  if (std::ssize(spec.scores) != spec.tokens.size()) return node.Expected("one for each token");
  return absl::OkStatus();
}

absl::Status ReadAddedToken(const Node& node, TokenizerSpec& spec) {
  TokenizerSpec::AddedToken token;
  ASSIGN_OR_RETURN(const std::string_view spelling, node["content"].String());
  ASSIGN_OR_RETURN(token.id, node["id"].Id());
  ASSIGN_OR_RETURN(token.control, node["special"].BoolOr(false));
  ASSIGN_OR_RETURN(token.normalized, node["normalized"].BoolOr(!token.control));
  ASSIGN_OR_RETURN(token.strip_left, node["lstrip"].BoolOr(false));
  ASSIGN_OR_RETURN(token.strip_right, node["rstrip"].BoolOr(false));
  RETURN_IF_ERROR(node["single_word"].RequireOff());

  if (token.id == spec.tokens.size()) spec.tokens.Add(spelling);
  if (token.id >= spec.tokens.size()) {
    return Invalid("%s: %s has id %d, but the next free id is %d", node.path(),
                   QuoteSpelling(spelling), token.id, spec.tokens.size());
  }
  if (spec.tokens[token.id] != spelling) {
    return Invalid("%s: %s has id %d, which belongs to %s", node.path(), QuoteSpelling(spelling),
                   token.id, QuoteSpelling(spec.tokens[token.id]));
  }
  spec.added_tokens.push_back(token);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TokenizerSpec> ParseTokenizerJson(std::string_view json) {
  if (json.empty()) return Invalid("the file is empty");
  simdjson::dom::parser parser;
  simdjson::dom::element document;
  if (const simdjson::error_code error = parser.parse(json.data(), json.size()).get(document)) {
    return Invalid("the file is not valid JSON: %s", simdjson::error_message(error));
  }
  const Node root(document);
  RETURN_IF_ERROR(root.Object().status());
  const Node model = root["model"];
  RETURN_IF_ERROR(model.Object().status());

  TokenizerSpec spec;
  RETURN_IF_ERROR(ReadOptions(model, spec));
  RETURN_IF_ERROR(ReadTokenizerSteps(root, spec));
  RETURN_IF_ERROR(ReadVocabulary(model["vocab"], spec.tokens));
  RETURN_IF_ERROR(model["scores"].present() ? ReadScores(model["scores"], spec)
                                            : ReadMerges(model["merges"], spec));
  if (root["added_tokens"].present()) {
    ASSIGN_OR_RETURN(const std::vector<Node> added, root["added_tokens"].Items());
    for (const Node& token : added) RETURN_IF_ERROR(ReadAddedToken(token, spec));
  }
  return spec;
}

}  // namespace plexus
