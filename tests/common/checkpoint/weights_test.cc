// Safetensors files, shards and the fingerprint.
#include "absl/strings/str_cat.h"
#include "common/checkpoint/checkpoint.h"
#include "common/checkpoint/fingerprint.h"
#include "common/checkpoint/safetensors.h"
#include "tests/support/status.h"
#include "tests/support/temp_dir.h"

namespace plexus {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

std::string Length(uint64_t size) { return {reinterpret_cast<const char*>(&size), sizeof(size)}; }

absl::Status StatusOfFile(std::string_view content) {
  const TempDir dir;
  return ReadSafetensors(dir.Write("w.safetensors", content)).status();
}

// Of a file with one tensor, w, and 16 bytes of data.
absl::Status StatusOfEntry(std::string_view type, std::string_view shape,
                           std::string_view offsets) {
  const std::string header = absl::StrFormat(
      R"({"w": {"dtype": %s, "shape": %s, "data_offsets": %s}})", type, shape, offsets);
  return StatusOfFile(Length(header.size()) + header + std::string(16, '\0'));
}

TensorToWrite Floats(std::string name, const std::vector<float>& values) {
  return {std::move(name), "F32", {std::ssize(values)}, std::as_bytes(std::span(values))};
}

void Write(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors) {
  ASSERT_OK(WriteSafetensors(path, tensors));
}

TEST(SafetensorsTest, ReadsWhatWasWritten) {
  const TempDir dir;
  const std::vector<float> values = {1, 2, 3};
  Write(dir.path() / "w", {{"count", "I32", {}, std::as_bytes(std::span(values).first(1))},
                           Floats("empty", {}),
                           Floats("w", values)});
  ASSERT_OK_AND_ASSIGN(const TensorIndex tensors, ReadSafetensors(dir.path() / "w"));
  EXPECT_THAT(tensors, ElementsAre(Key("count"), Key("empty"), Key("w")));
  EXPECT_EQ(tensors.at("count").type, std::nullopt);
  EXPECT_EQ(tensors.at("count").type_name, "I32");

  const StoredTensor& w = tensors.at("w");
  EXPECT_EQ(w.type, DType::kF32);
  EXPECT_THAT(w.shape, ElementsAre(3));
  std::vector<float> read(w.bytes / sizeof(float));
  ASSERT_OK(w.file->Read(w.offset, std::as_writable_bytes(std::span(read))));
  EXPECT_EQ(read, values);
}

TEST(SafetensorsTest, SaysWhatAnotherKindOfFileIs) {
  EXPECT_THAT(StatusOfFile(""), IsInvalid("w.safetensors is not a safetensors file"));
  EXPECT_THAT(StatusOfFile("<!DOCTYPE html><html>"), IsInvalid("not a safetensors file"));
  EXPECT_THAT(StatusOfFile(Length(~uint64_t{0}) + "{}"), IsInvalid("not a safetensors file"));
  EXPECT_THAT(StatusOfFile("version https://git-lfs.github.com/spec/v1\n"),
              IsInvalid("git lfs pull"));
  EXPECT_THAT(StatusOfFile(Length(3) + "{}"), IsInvalid("truncated within its header"));
  EXPECT_THAT(StatusOfFile(Length(1) + "{}"), IsInvalid("header of", "not valid JSON"));
}

TEST(SafetensorsTest, RefusesABadEntryByName) {
  constexpr std::string_view kF32 = R"("F32")";
  EXPECT_OK(StatusOfEntry(kF32, "[2, 2]", "[0, 16]"));
  EXPECT_THAT(StatusOfEntry("4", "[4]", "[0, 16]"), IsInvalid("w.dtype is 4"));
  EXPECT_THAT(StatusOfEntry(kF32, "[3]", "[0, 16]"), IsInvalid("w.data_offsets[1]", "12 bytes"));
  EXPECT_THAT(StatusOfEntry(kF32, "[-2, -2]", "[0, 16]"), IsInvalid("w.shape[0] is -2"));
  EXPECT_THAT(StatusOfEntry(kF32, "[4]", "[16]"), IsInvalid("w.data_offsets", "list of 2"));
  EXPECT_THAT(StatusOfEntry(kF32, "[4]", "[-16, 0]"), IsInvalid("w.data_offsets[0] is -16"));
  EXPECT_THAT(StatusOfEntry(kF32, "[4]", "[16, 0]"), IsInvalid("w.data_offsets[1] is 0"));
  EXPECT_THAT(StatusOfEntry(kF32, "[4]", "[4, 20]"), IsInvalid("truncated", "but w ends at"));
}

TEST(SafetensorsTest, RefusesSizesThatWouldOverflow) {
  EXPECT_THAT(StatusOfEntry(R"("F32")", "[4294967296, 4294967296]", "[0, 0]"),
              IsInvalid("w.shape[1]"));
  EXPECT_THAT(StatusOfEntry(R"("F32")", "[4]", "[9223372036854775791, 9223372036854775807]"),
              IsInvalid("w.data_offsets[0]"));
}

// Otherwise a small file could name the same bytes as any number of tensors, each to be loaded.
TEST(SafetensorsTest, RefusesTensorsThatOverlap) {
  const std::string header = R"({"a": {"dtype": "F32", "shape": [2], "data_offsets": [4, 12]},
                                 "b": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}})";
  EXPECT_THAT(StatusOfFile(Length(header.size()) + header + std::string(12, '\0')),
              IsInvalid("b and a overlap"));
}

class ShardsTest : public testing::Test {
 protected:
  absl::StatusOr<TensorIndex> Index(std::string_view weight_map) {
    dir_.Write("model.safetensors.index.json", absl::StrCat("{\"weight_map\": ", weight_map, "}"));
    return IndexWeights(dir_.path());
  }

  void SetUp() override {
    Write(dir_.path() / "one", {Floats("a", {1})});
    Write(dir_.path() / "two", {Floats("b", {2})});
  }

  TempDir dir_;
};

TEST_F(ShardsTest, AreOneIndexWithTheFingerprintOfASingleFile) {
  ASSERT_OK_AND_ASSIGN(const TensorIndex sharded, Index(R"({"a": "one", "b": "two"})"));
  EXPECT_THAT(sharded, ElementsAre(Key("a"), Key("b")));
  Write(dir_.path() / "model.safetensors", {Floats("b", {2}), Floats("a", {1})});
  ASSERT_OK_AND_ASSIGN(const TensorIndex single, IndexWeights(dir_.path()));
  EXPECT_THAT(Fingerprint(sharded, ""), IsOkAndHolds(Fingerprint(single, "").value()));
}

TEST_F(ShardsTest, MustExistInTheFolder) {
  EXPECT_THAT(IndexWeights(dir_.path()).status(),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("model.safetensors")));
  EXPECT_THAT(Index(R"({"a": "three"})").status(),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("three")));
  EXPECT_THAT(Index(R"({"a": "../one"})").status(), IsInvalid("weight_map.a", "in this folder"));
  EXPECT_THAT(Index("{}").status(), IsInvalid("weight_map"));
}

TEST_F(ShardsTest, MayNotRepeatATensor) {
  Write(dir_.path() / "two", {Floats("a", {2})});
  EXPECT_THAT(Index(R"({"a": "one", "b": "two"})").status(), IsInvalid("a is in both one and two"));
}

TEST(FingerprintTest, ChangesWithSettingsNamesTypesShapesAndValues) {
  const auto fingerprint = [](const TensorToWrite& tensor, std::string_view settings = "") {
    const TempDir dir;
    Write(dir.path() / "w", {tensor});
    return Fingerprint(ReadSafetensors(dir.path() / "w").value(), settings).value();
  };
  std::vector<float> values(10'000);
  const TensorToWrite w = Floats("w", values);
  const std::string original = fingerprint(w);
  EXPECT_EQ(fingerprint(w), original);
  EXPECT_NE(fingerprint(w, "q4"), original);
  EXPECT_NE(fingerprint({"v", "F32", w.shape, w.data}), original);
  EXPECT_NE(fingerprint({"w", "I32", w.shape, w.data}), original);
  EXPECT_NE(fingerprint({"w", "F32", {100, 100}, w.data}), original);
  values[5000] = 1;
  EXPECT_NE(fingerprint(w), original);
}

}  // namespace
}  // namespace plexus
