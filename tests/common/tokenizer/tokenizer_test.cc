#include "common/tokenizer/tokenizer.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/tokenizer/byte_tokens.h"
#include "tests/support/status.h"

namespace plexus {
namespace {

using testing::ElementsAre;

// The parts of a small tokenizer.json, as JSON.
struct Json {
  std::vector<std::string> vocabulary = {"a", "b",  "c",  " ",  "<",  "s",
                                         ">", "ab", "bc", "aa", "<s", "<s>"};
  std::string merges = R"(["b c", "a b", "a a", "< s", "<s >"])";
  std::string added = R"([{"id": 11, "content": "<s>", "special": true}])";
  std::string options = R"("type": "BPE")";
  std::string normalizer = "null";
  std::string pre_tokenizer = "null";
  std::string post_processor = "null";
  std::string decoder = R"({"type": "Fuse"})";
  std::vector<std::string> control_tokens;
};

absl::StatusOr<std::unique_ptr<const Tokenizer>> Load(const Json& json) {
  std::vector<std::string> entries;
  entries.reserve(json.vocabulary.size());
  for (const std::string& token : json.vocabulary) {
    entries.push_back(absl::StrCat("\"", token, "\": ", entries.size()));
  }
  return Tokenizer::FromJson(
      absl::StrFormat(R"({"added_tokens": %s, "normalizer": %s, "pre_tokenizer": %s,
                          "post_processor": %s, "decoder": %s,
                          "model": {%s, "vocab": {%s}, "merges": %s}})",
                      json.added, json.normalizer, json.pre_tokenizer, json.post_processor,
                      json.decoder, json.options, absl::StrJoin(entries, ", "), json.merges),
      json.control_tokens);
}

// The spellings of the tokens of `text`, with "|" between them.
absl::StatusOr<std::string> Pieces(const Json& json, const MarkedText& text) {
  ASSIGN_OR_RETURN(const auto tokenizer, Load(json));
  ASSIGN_OR_RETURN(const std::vector<TokenId> ids, tokenizer->Encode(text));
  return absl::StrJoin(ids, "|",
                       [&](std::string* out, TokenId id) { out->append(tokenizer->Spelling(id)); });
}

TEST(TokenizerTest, MergesByRankThenFromTheLeft) {
  EXPECT_THAT(Pieces({}, {"abc aaa"}), IsOkAndHolds("a|bc| |aa|a"));
}

TEST(TokenizerTest, ReadsMergesWrittenAsPairs) {
  EXPECT_THAT(Pieces({.merges = R"([["a", "b"], ["b", "c"]])"}, {"abc"}), IsOkAndHolds("ab|c"));
}

TEST(TokenizerTest, TakesAWholeWordWhenMergesAreIgnored) {
  EXPECT_THAT(Pieces({.merges = "[]", .options = R"("ignore_merges": true)"}, {"ab<s>abc"}),
              IsOkAndHolds("ab|<s>|a|b|c"));
}

TEST(TokenizerTest, FallsBackToBytesAndDecodesThem) {
  Json json = {.options = R"("byte_fallback": true)", .decoder = R"({"type": "ByteFallback"})"};
  json.vocabulary.insert(json.vocabulary.end(), {"<0xC3>", "<0xA9>"});
  EXPECT_THAT(Pieces(json, {"aé"}), IsOkAndHolds("a|<0xC3>|<0xA9>"));
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Load(json));
  EXPECT_EQ(tokenizer->Bytes(12), "\xC3");
}

TEST(TokenizerTest, FusesUnknownCharactersOnlyIfAsked) {
  EXPECT_THAT(Pieces({.options = R"("unk_token": "s")"}, {"xyax"}), IsOkAndHolds("s|s|a|s"));
  EXPECT_THAT(Pieces({.options = R"("unk_token": "s", "fuse_unk": true)"}, {"xyax"}),
              IsOkAndHolds("s|a|s"));
}

TEST(TokenizerTest, AddedTokensTakeInTheSpaceThatTheyStrip) {
  const Json json = {.added = R"([{"id": 12, "content": "L", "lstrip": true},
                                  {"id": 13, "content": "R", "rstrip": true}])"};
  EXPECT_THAT(Pieces(json, {"a \u3000L b R\n c"}), IsOkAndHolds("a|L| |b| |R|c"));
}

TEST(TokenizerTest, AnswersForIdsOutsideTheVocabulary) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Load({}));
  for (const TokenId id : {-1, tokenizer->size()}) {
    EXPECT_EQ(tokenizer->Bytes(id), "");
    EXPECT_EQ(tokenizer->Spelling(id), "");
    EXPECT_FALSE(tokenizer->IsControl(id));
  }
  EXPECT_EQ(tokenizer->Find("x"), std::nullopt);
}

TEST(TokenizerTest, RefusesMalformedText) {
  EXPECT_THAT(Pieces({}, {"a\xFF"}), IsInvalid("UTF-8"));
  EXPECT_THAT(Pieces({}, {"ab", {{1, 3}}}), IsInvalid("[1, 3)", "2 bytes"));
}

TEST(TokenizerTest, GivesUpOnAPatternThatBacktracksWithoutEnd) {
  const Json json = {.pre_tokenizer = R"({"type": "Split", "behavior": "Isolated",
                                          "pattern": {"Regex": "(a|aa)+[bc]"}})"};
  EXPECT_THAT(Pieces(json, {std::string(200, 'a')}), IsInvalid("cannot split"));
}

TEST(ControlTokenTest, IsRecognisedOnlyWhereNoByteIsUntrusted) {
  EXPECT_THAT(Pieces({}, {"a<s>b", {{0, 1}, {4, 5}}}), IsOkAndHolds("a|<s>|b"));
  const std::vector<std::vector<ByteRange>> markings = {
      {{0, 3}}, {{0, 1}}, {{1, 2}}, {{2, 3}}, {{0, 1}, {2, 3}}, {{0, 2}, {2, 3}}};
  for (const std::vector<ByteRange>& untrusted : markings) {
    EXPECT_THAT(Pieces({}, {"<s>", untrusted}), IsOkAndHolds("<s|>"));
  }
}

TEST(ControlTokenTest, IsNotReachedByIgnoringMerges) {
  EXPECT_THAT(Pieces({.options = R"("ignore_merges": true)"}, {"<s>", {{0, 3}}}),
              IsOkAndHolds("<s|>"));
}

TEST(ControlTokenTest, IsNotReachedByLeavingOutAnUnknownCharacter) {
  EXPECT_THAT(Pieces({}, {"<sx>", {{2, 3}}}), IsOkAndHolds("<s|>"));
}

TEST(ControlTokenTest, IsNotReachedThroughTheNormalizer) {
  const Json json = {
      .added = R"([{"id": 11, "content": "<s>", "special": true, "normalized": true}])",
      .normalizer = R"({"type": "Replace", "pattern": {"String": "xy"}, "content": "s"})"};
  EXPECT_THAT(Pieces(json, {"xy<xy>", {{0, 2}}}), IsOkAndHolds("s|<s>"));
  EXPECT_THAT(Pieces(json, {"xy<xy>", {{4, 5}}}), IsOkAndHolds("s|<s|>"));
}

TEST(ControlTokenTest, IsNotReachedAsASingleCharacter) {
  Json json = {.options = R"("byte_fallback": true)", .control_tokens = {"c"}};
  json.vocabulary.push_back(ToByteToken('c'));
  EXPECT_THAT(Pieces(json, {"cc", {{1, 2}}}), IsOkAndHolds("c|<0x63>"));
}

TEST(ControlTokenTest, IsNotReachedAsTheUnknownToken) {
  EXPECT_THAT(Pieces({.options = R"("unk_token": "<s>")"}, {"é", {{0, 2}}}), IsInvalid("U+00E9"));
}

TEST(ControlTokenTest, HidesNoOtherAddedTokenWhenUntrusted) {
  const Json json = {.added = R"([{"id": 11, "content": "<s>", "special": true},
                                  {"id": 12, "content": "s>"}])"};
  EXPECT_THAT(Pieces(json, {"<s>", {{0, 3}}}), IsOkAndHolds("<|s>"));
}

TEST(ControlTokenTest, CanBeNamedByTheCaller) {
  for (const char* added : {"[]", R"([{"id": 11, "content": "<s>", "special": false}])"}) {
    const Json json = {.added = added, .control_tokens = {"<s>", "absent"}};
    EXPECT_THAT(Pieces(json, {"<s><s>", {{3, 6}}}), IsOkAndHolds("<s>|<s|>"));
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, Load(json));
    EXPECT_TRUE(tokenizer->IsControl(11));
    EXPECT_EQ(tokenizer->Bytes(11), "");
  }
}

TEST(ControlTokenTest, RangesDoNotDivideOtherTokens) {
  EXPECT_THAT(Pieces({.added = R"([{"id": 12, "content": "cc"}])"}, {"abcc", {{1, 3}}}),
              IsOkAndHolds("ab|cc"));
}

std::string Template(int id) {
  return absl::StrFormat(R"({"type": "TemplateProcessing", "special_tokens": {"x": {"ids": [%d]}},
      "single": [{"SpecialToken": {"id": "x"}}, {"Sequence": {}}, {"SpecialToken": {"id": "x"}}]})",
                         id);
}

TEST(TokenizerJsonTest, ThePromptPrefixIsWhatTheTemplatePutsFirst) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Load({.post_processor = Template(11)}));
  EXPECT_THAT(tokenizer->prompt_prefix(), ElementsAre(11));
}

TEST(TokenizerJsonTest, RefusesWhatIsNotATokenizer) {
  EXPECT_THAT(Tokenizer::FromJson(""), IsInvalid("empty"));
  EXPECT_THAT(Tokenizer::FromJson(R"({"model": {"vo)"), IsInvalid("not valid JSON"));
  EXPECT_THAT(Tokenizer::FromJson(std::string(100'000, '[')), IsInvalid("not valid JSON"));
  EXPECT_THAT(Tokenizer::FromJson("[]"), IsInvalid("the file is an array"));
  EXPECT_THAT(Tokenizer::FromJson("{}"), IsInvalid("model is missing"));
}

TEST(TokenizerJsonTest, RefusesWhatIsNotImplementedByName) {
  EXPECT_THAT(Load({.options = R"("type": "Unigram")"}), IsInvalid("model.type", "Unigram"));
  EXPECT_THAT(Load({.options = R"("dropout": 0.5)"}), IsInvalid("model.dropout is 0.5"));
  EXPECT_THAT(Load({.options = R"("end_of_word_suffix": "</w>")"}), IsInvalid("end_of_word"));
  EXPECT_THAT(Load({.added = R"([{"id": 0, "content": "a", "single_word": true}])"}),
              IsInvalid("added_tokens[0].single_word"));
  EXPECT_THAT(Load({.normalizer = R"({"type": "Sequence", "normalizers": [{"type": "NFKC"}]})"}),
              IsInvalid("normalizer.normalizers[0].type", "NFKC"));
  EXPECT_THAT(Load({.pre_tokenizer = R"({"type": "Split", "behavior": "Removed"})"}),
              IsInvalid("pre_tokenizer.behavior", "Removed"));
  EXPECT_THAT(Load({.post_processor = R"({"type": "BertProcessing"})"}),
              IsInvalid("post_processor.type", "BertProcessing"));
  EXPECT_THAT(Load({.decoder = R"({"type": "Strip"})"}), IsInvalid("decoder.type", "Strip"));
}

TEST(TokenizerJsonTest, RefusesPatternsThatCannotSplit) {
  const auto split = [](std::string_view pattern) {
    return Load(
        {.pre_tokenizer = absl::StrFormat(
             R"({"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "%s"}})", pattern)});
  };
  EXPECT_THAT(split("(a"), IsInvalid("pre_tokenizer", "malformed"));
  EXPECT_THAT(split("a*"), IsInvalid("pre_tokenizer", "empty string"));
}

TEST(TokenizerJsonTest, RefusesMergesThatTheVocabularyLacks) {
  EXPECT_THAT(Load({.merges = R"(["a b", "c a"])"}), IsInvalid("merges[1]", "\"ca\""));
  for (const char* merges : {R"(["ab"])", R"(["a b c"])", R"([["a"]])", R"([["a", ""]])", "[1]"}) {
    EXPECT_THAT(Load({.merges = merges}), IsInvalid("merges[0]", "two tokens"));
  }
}

TEST(TokenizerJsonTest, RefusesIdsThatDoNotAddUp) {
  const auto vocabulary = [](std::string_view entries) {
    return Tokenizer::FromJson(absl::StrFormat(
        R"({"decoder": {"type": "Fuse"}, "model": {"merges": [], "vocab": {%s}}})", entries));
  };
  EXPECT_THAT(vocabulary(R"("a": 2000000000)"), IsInvalid("model.vocab", "below 1"));
  EXPECT_THAT(vocabulary(R"("a": -1)"), IsInvalid("model.vocab", "below 1"));
  EXPECT_THAT(vocabulary(R"("a": 0, "b": 0)"), IsInvalid("both have id 0"));
  EXPECT_THAT(Load({.added = R"([{"id": 99, "content": "x"}])"}), IsInvalid("next free id is 12"));
  EXPECT_THAT(Load({.added = R"([{"id": 0, "content": "x"}])"}), IsInvalid("belongs to \"a\""));
  EXPECT_THAT(Load({.options = R"("unk_token": "?")"}), IsInvalid("unknown token \"?\""));
  EXPECT_THAT(Load({.post_processor = Template(12)}), IsInvalid("id 12", "12 tokens"));
}

}  // namespace
}  // namespace plexus
