#include "common/base/digest.h"

#include <string_view>

#include "gtest/gtest.h"

namespace plexus {
namespace {

Digest Of(std::string_view first, std::string_view second) {
  return Hasher().Add(first).Add(second).Finish();
}

TEST(HasherTest, DependsOnTheBytesAndOnWhereThePartsEnd) {
  EXPECT_EQ(Of("ab", "c"), Of("ab", "c"));
  EXPECT_NE(Of("ab", "c"), Of("ab", "d"));
  EXPECT_NE(Of("ab", "c"), Of("a", "bc"));
  EXPECT_NE(Of("", "a"), Of("a", ""));
}

}  // namespace
}  // namespace plexus
