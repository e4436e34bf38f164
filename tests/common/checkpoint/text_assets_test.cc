#include "common/checkpoint/text_assets.h"

#include "tests/support/status.h"
#include "tests/support/temp_dir.h"

namespace plexus {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class TextAssetsTest : public testing::Test {
 protected:
  TextAssetsTest() {
    dir_.Write("config.json", "{}");
    dir_.Write("tokenizer.json", "the tokenizer");
  }

  // The assets once the folder has this file too.
  absl::StatusOr<TextAssets> With(std::string_view name, std::string_view content) {
    dir_.Write(name, content);
    return ReadTextAssets(dir_.path());
  }

  TempDir dir_;
};

TEST_F(TextAssetsTest, NeedsOnlyAConfigAndATokenizer) {
  ASSERT_OK_AND_ASSIGN(const TextAssets assets, ReadTextAssets(dir_.path()));
  EXPECT_EQ(assets.tokenizer_json, "the tokenizer");
  EXPECT_EQ(assets.chat_template, "");
  std::filesystem::remove(dir_.path() / "tokenizer.json");
  EXPECT_THAT(ReadTextAssets(dir_.path()).status(),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("tokenizer.json")));
}

TEST_F(TextAssetsTest, TheNewestPlaceForATemplateWins) {
  EXPECT_EQ(With("tokenizer_config.json", R"({"chat_template": [{"name": "tools", "template": "t"},
                                              {"name": "default", "template": "first"}]})")
                .value()
                .chat_template,
            "first");
  EXPECT_EQ(With("chat_template.json", R"({"chat_template": "second"})").value().chat_template,
            "second");
  EXPECT_EQ(With("chat_template.jinja", "third").value().chat_template, "third");
}

TEST_F(TextAssetsTest, ABrokenLinkIsNotAnAbsentTemplate) {
  std::filesystem::create_symlink("gone", dir_.path() / "chat_template.jinja");
  EXPECT_THAT(ReadTextAssets(dir_.path()).status(),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("chat_template.jinja")));
}

TEST_F(TextAssetsTest, GathersSpecialTokensInEverySpelling) {
  dir_.Write("special_tokens_map.json", R"({"bos_token": "old", "pad_token": "<pad>"})");
  EXPECT_THAT(With("tokenizer_config.json",
                   R"({"add_bos_token": true, "bos_token": {"content": "<bos>"}, "unk_token": null,
                       "extra_special_tokens": {"audio_token": "<audio>"}})")
                  .value()
                  .special_tokens,
              ElementsAre(Pair("audio_token", "<audio>"), Pair("bos_token", "<bos>"),
                          Pair("pad_token", "<pad>")));
}

TEST_F(TextAssetsTest, JoinsTheStopIdsOfBothConfigs) {
  dir_.Write("config.json", R"({"eos_token_id": 7, "text_config": {"eos_token_id": 1}})");
  EXPECT_THAT(With("generation_config.json", R"({"eos_token_id": [106, 1]})").value().stop_ids,
              ElementsAre(1, 7, 106));
}

TEST_F(TextAssetsTest, TheTemperatureCountsOnlyIfSamplingIsAskedFor) {
  EXPECT_EQ(With("generation_config.json", R"({"temperature": 0.5})").value().temperature, 0);
  ASSERT_OK_AND_ASSIGN(
      const TextAssets assets,
      With("generation_config.json",
           R"({"do_sample": true, "temperature": 0.5, "top_k": 64, "top_p": 0.25})"));
  EXPECT_EQ(assets.temperature, 0.5);
  EXPECT_EQ(assets.top_k, 64);
  EXPECT_EQ(assets.top_p, 0.25);
}

TEST_F(TextAssetsTest, RefusesBadValuesByName) {
  EXPECT_THAT(With("generation_config.json", R"({"top_p": 1.5})").status(),
              IsInvalid("generation_config.json: top_p is 1.5"));
  EXPECT_THAT(With("generation_config.json", R"({"eos_token_id": [1, "x"]})").status(),
              IsInvalid("eos_token_id[1]"));
}

}  // namespace
}  // namespace plexus
