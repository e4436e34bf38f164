#include "common/checkpoint/hub/locate.h"

#include <string>
#include <vector>

#include "common/checkpoint/hub/choice.h"
#include "common/checkpoint/hub/listing.h"
#include "common/checkpoint/hub/model_id.h"
#include "tests/support/status.h"
#include "tests/support/temp_dir.h"

namespace plexus {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;

constexpr std::string_view kCommit = "0123456789abcdef0123456789abcdef01234567";

auto IsNotFound(const std::string& part) {
  return StatusIs(absl::StatusCode::kNotFound, HasSubstr(part));
}

TEST(HubModelIdTest, TheRevisionIsMainUnlessGiven) {
  EXPECT_THAT(ParseHubModelId("org/a-1.5_b"), IsOkAndHolds(HubModelId{"org/a-1.5_b", "main"}));
  EXPECT_THAT(ParseHubModelId("org/a@refs/pr/3"), IsOkAndHolds(HubModelId{"org/a", "refs/pr/3"}));
}

TEST(HubModelIdTest, RefusesWhatCouldLeaveTheCacheOrBeAnotherModel) {
  for (const char* id : {"", "a", "a/b/c", "/a", "a/", "../a", "./a", "~/a", "a--b/c", "a/b c",
                         "a/b:", "a/b:../c"}) {
    EXPECT_THAT(ParseHubModelId(id), IsInvalid("org/name")) << id;
  }
  for (const char* id : {"a/b@", "a/b@..", "a/b@c/../../d", "a/b@/c", "a/b@c\n"}) {
    EXPECT_THAT(ParseHubModelId(id), IsInvalid("not a branch")) << id;
  }
}

TEST(ChooseModelFilesTest, TakesOnlyWhatIsRead) {
  const Names files = {"README.md",           "model.safetensors", "consolidated.safetensors",
                       "model/a.safetensors", "../x.safetensors",  "onnx/config.json",
                       "pytorch_model.bin",   "tokenizer.json",    "config.json"};
  ASSERT_OK_AND_ASSIGN(const ChosenFiles chosen, ChooseModelFiles(files, ""));
  EXPECT_THAT(chosen.names, ElementsAre("config.json", "tokenizer.json", "model.safetensors"));
}

TEST(ChooseModelFilesTest, NamesWhatAModelLacks) {
  EXPECT_THAT(ChooseModelFiles(Names{"config.json", "a.bin"}, ""), IsInvalid("no .safetensors"));
  EXPECT_THAT(ChooseModelFiles(Names{"adapter_model.safetensors"}, ""),
              IsInvalid("no config.json"));
}

TEST(HubListingTest, RefusesACommitThatIsNotAHash) {
  EXPECT_THAT(ParseHubListing(R"({"sha": "../x", "siblings": []})"), IsInvalid("commit"));
}

class LocateModelTest : public testing::Test {
 protected:
  absl::StatusOr<LocatedModel> Locate(const std::string& model) const {
    return LocateModel(model, {.cache = folder_.path(), .offline = true});
  }

  std::filesystem::path AddToSnapshot(const std::string& name, std::string_view content = "{}") {
    folder_.Write("models--org--name/refs/main", kCommit);
    return folder_.Write(std::filesystem::path("models--org--name/snapshots") / kCommit / name,
                         content);
  }

  TempDir folder_;
};

TEST_F(LocateModelTest, AFolderIsNamedAfterItself) {
  const std::string folder = folder_.Write("mine/config.json", "{}").parent_path();
  for (const char* suffix : {"", "/", "/."}) {
    ASSERT_OK_AND_ASSIGN(const LocatedModel model, Locate(folder + suffix));
    EXPECT_EQ(model.name, "mine");
    EXPECT_TRUE(std::filesystem::equivalent(model.path, folder));
  }
}

TEST_F(LocateModelTest, RefusesPartOfAFolderAndAMissingPath) {
  EXPECT_THAT(Locate(folder_.Write("model.safetensors", "")),
              IsInvalid("safetensors: this is a file"));
  for (const char* path : {"./absent", "/absent/model", "absent", "models/absent.gguf"}) {
    EXPECT_THAT(Locate(path), IsNotFound("no such ")) << path;
  }
}

TEST_F(LocateModelTest, ASnapshotWithoutAListNeedsEveryShard) {
  for (const char* name : {"config.json", "tokenizer.json", "tokenizer_config.json", "a"}) {
    AddToSnapshot(name);
  }
  AddToSnapshot("model.safetensors.index.json", R"({"weight_map": {"x": "a", "y": "b"}})");
  EXPECT_THAT(Locate("org/name"), IsNotFound("no complete copy"));

  const std::filesystem::path shard = AddToSnapshot("b");
  ASSERT_OK_AND_ASSIGN(const LocatedModel model, Locate("org/name@main"));
  EXPECT_EQ(model.path, shard.parent_path());
  EXPECT_EQ(model.name, "org/name");
}

TEST_F(LocateModelTest, ASnapshotNeedsWhatThePythonLibraryListed) {
  for (const char* name :
       {"config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"}) {
    AddToSnapshot(name);
  }
  folder_.Write("models--org--name/trees/" + std::string(kCommit) + ".json",
                R"({"files": {"config.json": {}, "tokenizer.json": {}, "model.safetensors": {},
                              "chat_template.jinja": {}, "README.md": {}}})");
  EXPECT_THAT(Locate("org/name"), IsNotFound("no complete copy"));
  AddToSnapshot("chat_template.jinja");
  EXPECT_OK(Locate("org/name"));
}

}  // namespace
}  // namespace plexus
