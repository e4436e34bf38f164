#include "common/tensor/view.h"

#include <array>

#include "gtest/gtest.h"

namespace plexus {
namespace {

class ViewTest : public testing::Test {
 protected:
  std::array<int, 12> values_ = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  View<int> view_{values_.data(), 3, 4};
};

TEST_F(ViewTest, SlicesKeepTheStride) {
  const View<const int> inner = view_.Rows(1, 2).Cols(1, 2);
  EXPECT_EQ(inner.row(0)[0], 5);
  EXPECT_EQ(inner.row(1)[1], 10);
  EXPECT_FALSE(inner.contiguous());
  EXPECT_TRUE(inner.Rows(1, 1).contiguous());
}

TEST_F(ViewTest, ReshapeAndTakeReuseTheMemory) {
  EXPECT_EQ(view_.Reshape(2).rows(), 6);
  EXPECT_EQ(view_.Reshape(2).row(5)[0], 10);
  EXPECT_EQ(view_.Take(2, 5).row(1)[0], 5);
}

TEST_F(ViewTest, ReachingOutsideIsABug) {
  EXPECT_DEATH(view_.Rows(2, 2), "Check failed");
  EXPECT_DEATH(view_.Cols(0, 2).Reshape(3), "Check failed");
}

}  // namespace
}  // namespace plexus
