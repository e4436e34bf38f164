#include "common/base/digest_cache.h"

#include "gtest/gtest.h"

namespace plexus {
namespace {

TEST(DigestCacheTest, DropsWhatWasUsedLongestAgoToStayWithinItsBound) {
  DigestCache<int> cache(10);
  cache.Add({1}, std::make_shared<int>(1), 4);
  cache.Add({2}, std::make_shared<int>(2), 4);
  EXPECT_EQ(*cache.Find({1}), 1);
  cache.Add({3}, std::make_shared<int>(3), 4);
  EXPECT_EQ(cache.Find({2}), nullptr);
  EXPECT_NE(cache.Find({1}), nullptr);
  EXPECT_EQ(cache.bytes(), 8);
}

TEST(DigestCacheTest, IgnoresAValueThatIsTooLargeOrThereAlready) {
  DigestCache<int> cache(10);
  cache.Add({1}, std::make_shared<int>(1), 4);
  cache.Add({1}, std::make_shared<int>(2), 4);
  cache.Add({2}, std::make_shared<int>(3), 11);
  EXPECT_EQ(*cache.Find({1}), 1);
  EXPECT_EQ(cache.bytes(), 4);
}

}  // namespace
}  // namespace plexus
