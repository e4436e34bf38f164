#include "common/checkpoint/config.h"

#include "absl/strings/str_cat.h"
#include "tests/support/status.h"
#include "tests/support/temp_dir.h"

namespace plexus {
namespace {

using testing::HasSubstr;

// The status after `read` has looked at `value`.
template <typename Read>
absl::Status After(std::string_view value, Read read) {
  ASSIGN_OR_RETURN(const Config config,
                   Config::Parse("c.json", absl::StrCat("{\"a\":", value, "}")));
  read(config["a"]);
  return config.status();
}

TEST(ConfigTest, ReadsValuesAndFallsBackOnNothingOrNull) {
  ASSERT_OK_AND_ASSIGN(
      const Config config,
      Config::Parse("c", R"({"a": {"n": 3, "x": 0.5, "on": true}, "s": ["p", "q"], "no": null})"));
  EXPECT_EQ(config["a"]["n"].Int(), 3);
  EXPECT_EQ(config["a"]["x"].Positive(), 0.5);
  EXPECT_TRUE(config["a"]["on"].Flag(false));
  EXPECT_EQ(config["s"].Items().at(1).String(), "q");
  EXPECT_EQ(config["a"]["n"].Items().size(), 1);
  EXPECT_EQ(config["no"]["deeper"].Int(7), 7);
  EXPECT_EQ(config["absent"].Or(config["a"]["n"]).Number(), 3);
  EXPECT_OK(config.status());
}

TEST(ConfigTest, KeepsTheFirstFailureWithItsFileKeyAndValue) {
  EXPECT_THAT(After(R"([1, {"b": "two"}])",
                    [](const Config& a) {
                      a.Items()[1]["b"].Int({}, {1, 9});
                      a.String();
                    }),
              IsInvalid(R"(c.json: a[1].b is "two", but it must be an integer from 1 to 9)"));
}

TEST(ConfigTest, RefusesWhatIsNotAnIntegerInRange) {
  for (const char* value : {"null", "-2", "10", "1.5", "true", "[1]", "1e30",
                            "18446744073709551615"}) {  // The last is -1 if read as signed.
    EXPECT_THAT(After(value, [](const Config& a) { a.Int({}, {-1, 9}); }),
                IsInvalid("from -1 to 9"))
        << value;
  }
}

TEST(ConfigTest, RefusesOtherTypesAndRanges) {
  EXPECT_THAT(After("1e39", [](const Config& a) { a.Number(); }), IsInvalid("a is 1e+39"));
  EXPECT_THAT(After("0", [](const Config& a) { a.Positive(); }), IsInvalid("more than 0"));
  EXPECT_THAT(After("1", [](const Config& a) { a.Flag(true); }), IsInvalid("true or false"));
  EXPECT_THAT(After("[]", [](const Config& a) { a["b"]; }), IsInvalid("must be an object"));
}

TEST(ConfigTest, AnOptionIsSetUnlessItIsFalseZeroOrEmpty) {
  const auto refuse = [](const Config& a) { a.RefuseIfSet(); };
  for (const char* off : {"null", "false", "0", "0.0", "[]", "{}", "\"\""}) {
    EXPECT_OK(After(off, refuse)) << off;
  }
  for (const char* on : {"true", "0.1", "[0]", "\"all\""}) {
    EXPECT_THAT(After(on, refuse), IsInvalid("c.json: a is", "does not implement")) << on;
  }
}

TEST(ConfigTest, RefusesWhatIsNotAJsonObject) {
  for (const char* text : {"", "{\"a\": 1,}", "{\"a\": \"\xFF\"}", "{\"a\": 1e999}"}) {
    EXPECT_THAT(Config::Parse("c.json", text).status(), IsInvalid("c.json is not valid JSON"));
  }
  EXPECT_THAT(Config::Parse("c.json", "[]").status(), IsInvalid("must hold a JSON object"));
}

TEST(ConfigTest, DeepOrLongValuesGetAShortError) {
  const auto read = [](const Config& a) { a.Int(); };
  EXPECT_THAT(After(std::string(200'000, '[') + std::string(200'000, ']'), read),
              IsInvalid("a is a list of 1"));
  EXPECT_LT(After('"' + std::string(100'000, 'x') + '"', read).message().size(), 200);
}

TEST(ConfigTest, OnlyReadIfPresentTakesAMissingFile) {
  const TempDir dir;
  EXPECT_OK(Config::ReadIfPresent(dir.path() / "c.json").status());
  EXPECT_THAT(Config::Read(dir.path() / "c.json").status(),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("c.json")));
  EXPECT_THAT(Config::ReadIfPresent(dir.Write("c.json", "{")).status(), IsInvalid("c.json"));
}

// Such as a cached snapshot whose file was deleted, where defaults would change the model silently.
TEST(ConfigTest, ABrokenLinkIsNotAnAbsentFile) {
  const TempDir dir;
  std::filesystem::create_symlink("gone", dir.path() / "c.json");
  EXPECT_THAT(Config::ReadIfPresent(dir.path() / "c.json").status(),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("c.json")));
}

}  // namespace
}  // namespace plexus
