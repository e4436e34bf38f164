#include "common/base/file.h"

#include "tests/support/status.h"
#include "tests/support/temp_dir.h"

namespace plexus {
namespace {

using ::testing::HasSubstr;

TEST(FileTest, ReadsAtAnOffsetAndReportsTruncation) {
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(const auto file, File::Open(dir.Write("a", "abcdef")));
  std::string out(3, ' ');
  ASSERT_OK(file->Read(2, std::as_writable_bytes(std::span(out))));
  EXPECT_EQ(out, "cde");
  EXPECT_THAT(file->Read(4, std::as_writable_bytes(std::span(out))),
              StatusIs(absl::StatusCode::kDataLoss, HasSubstr("truncated")));
}

TEST(FileTest, NamesAMissingFileAndAFolder) {
  const TempDir dir;
  EXPECT_THAT(ReadFile(dir.path() / "gone.wav"),
              StatusIs(absl::StatusCode::kNotFound, HasSubstr("gone.wav")));
  EXPECT_THAT(File::Open(dir.path()), IsInvalid("not a regular file"));
}

TEST(FileTest, TextLosesItsByteOrderMark) {
  const TempDir dir;
  EXPECT_THAT(ReadTextFile(dir.Write("a", "\xEF\xBB\xBF{}")), IsOkAndHolds("{}"));
}

}  // namespace
}  // namespace plexus
