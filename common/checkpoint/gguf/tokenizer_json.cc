#include "common/checkpoint/gguf/tokenizer_json.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace plexus::gguf {
namespace {

// Half a million strings are written directly, as a tree of them would slow the start.
void AppendString(std::string_view text, std::string& json) {
  json += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<uint8_t>(c) < ' ') {
      absl::StrAppendFormat(&json, "\\u%04x", c);
    } else {
      json += c;
    }
  }
  json += '"';
}

// Closes a list or an object whose every item was followed by a comma.
void Close(char bracket, std::string& json) {
  if (json.back() == ',') json.pop_back();
  absl::StrAppend(&json, std::string_view(&bracket, 1), ",");
}

// The members of a tokenizer.json, and of its "model", that come before and after the merging.
struct Steps {
  std::string members;
  std::string_view model_options;
  bool adds_bos = false;  // Unless the file says otherwise.
};

Steps SentencePieceSteps(bool adds_space) {
  return {absl::StrCat(R"("normalizer": {"type": "Sequence", "normalizers": [)",
                       adds_space ? R"({"type": "Prepend", "prepend": "▁"},)" : "",
                       R"({"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
          "decoder": {"type": "Sequence", "decoders": [
            {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
            {"type": "ByteFallback"}, {"type": "Fuse"}]},)"),
          R"("byte_fallback": true, "fuse_unk": true,)", /*adds_bos=*/true};
}

// `split` is a step that comes first. Unless it cuts whole words, GPT-2's own pattern follows.
std::string ByteLevelMembers(std::string_view split, bool cuts_words) {
  return absl::StrCat(R"("pre_tokenizer": {"type": "Sequence", "pretokenizers": [)", split,
                      R"(, {"type": "ByteLevel", "add_prefix_space": false, "use_regex": )",
                      cuts_words ? "false" : "true", R"(}]}, "decoder": {"type": "ByteLevel"},)");
}

// Llama 3 and Qwen cut words alike, but for the most digits that one may have.
std::string WordMembers(int digits) {
  std::string split = R"({"type": "Split", "behavior": "Isolated", "pattern": {"Regex": )";
  AppendString(absl::StrCat(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,)",
                            digits, R"(}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"),
               split);
  return ByteLevelMembers(split + "}}", /*cuts_words=*/true);
}

Steps ReadSteps(const Config& metadata) {
  const Config model = metadata["tokenizer.ggml.model"];
  if (model.String() == "gemma4" || model.String() == "llama") {
    return SentencePieceSteps(
        metadata["tokenizer.ggml.add_space_prefix"].Flag(model.String() == "llama"));
  }
  if (model.String() != "gpt2") model.Refuse("Plexus implements only gemma4, gpt2 and llama");

  const Config pre = metadata["tokenizer.ggml.pre"];
  const std::string name = pre.String();
  if (name == "llama-bpe" || name == "llama3" || name == "llama-v3") {
    return {WordMembers(3), R"("ignore_merges": true,)", /*adds_bos=*/true};
  }
  if (name == "qwen2") return {WordMembers(1) + R"("normalizer": {"type": "NFC"},)"};
  if (name != "smollm") pre.Refuse("Plexus implements only llama-bpe, qwen2 and smollm");
  return {ByteLevelMembers(R"({"type": "Digits", "individual_digits": true})",
                           /*cuts_words=*/false)};
}

void AppendAddedTokens(const Vocabulary& vocabulary, std::string& json) {
  json += R"("added_tokens": [)";
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const TokenType type = vocabulary.types[id];
    if (type == TokenType::kNormal || type == TokenType::kByte) continue;
    absl::StrAppend(&json, R"({"id": )", id, R"(, "normalized": false, "special": )",
                    type == TokenType::kUserDefined ? "false" : "true", R"(, "content": )");
    AppendString(vocabulary.tokens[id], json);
    json += "},";
  }
  Close(']', json);
}

absl::Status AppendMerges(const GgufFile& file, std::string& json) {
  ASSIGN_OR_RETURN(const std::vector<std::string> merges, file.Strings("tokenizer.ggml.merges"));
  json += R"("merges": [)";
  for (const std::string& merge : merges) {
    AppendString(merge, json);
    json += ',';
  }
  Close(']', json);
  return absl::OkStatus();
}

absl::Status AppendScores(const GgufFile& file, const Vocabulary& vocabulary, std::string& json) {
  ASSIGN_OR_RETURN(std::vector<double> scores, file.Numbers("tokenizer.ggml.scores"));
  if (std::ssize(scores) != vocabulary.stored ||
      !std::ranges::all_of(scores, [](double score) { return std::isfinite(score); })) {
    return Invalid("%s: tokenizer.ggml.scores must give a score for each of the %d tokens",
                   file.path(), vocabulary.stored);
  }
  scores.resize(vocabulary.size());
  json += R"("scores": [)";
  for (const double score : scores) absl::StrAppendFormat(&json, "%.9g,", score);
  Close(']', json);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> WriteTokenizerJson(const GgufFile& file, const Vocabulary& vocabulary) {
  const Config& metadata = file.metadata();
  const Config::Range ids = {0, vocabulary.size() - 1};
  const Steps steps = ReadSteps(metadata);
  RETURN_IF_ERROR(metadata.status());
  std::string json = "{" + steps.members;
  if (metadata["tokenizer.ggml.add_bos_token"].Flag(steps.adds_bos)) {
    absl::StrAppend(&json, R"("post_processor": {"type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "bos"}}, {"Sequence": {"id": "A"}}],
        "special_tokens": {"bos": {"ids": [)",
                    metadata["tokenizer.ggml.bos_token_id"].Int({}, ids), "]}}},");
  }
  AppendAddedTokens(vocabulary, json);

  absl::StrAppend(&json, R"("model": {"type": "BPE",)", steps.model_options);
  const Config unknown = metadata["tokenizer.ggml.unknown_token_id"];
  const std::string model = metadata["tokenizer.ggml.model"].String();
  if (unknown.present() && model != "gpt2") {
    json += R"("unk_token": )";
    AppendString(vocabulary.tokens[unknown.Int({}, ids)], json);
    json += ',';
  }
  json += R"("vocab": {)";
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    AppendString(vocabulary.tokens[id], json);
    absl::StrAppend(&json, ":", id, ",");
  }
  Close('}', json);
  RETURN_IF_ERROR(model == "llama" ? AppendScores(file, vocabulary, json)
                                   : AppendMerges(file, json));
  RETURN_IF_ERROR(metadata.status());
  json.back() = '}';
  return json + "}";
}

}  // namespace plexus::gguf
