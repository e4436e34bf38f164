#include "common/base/cpu_count.h"

#include <sched.h>

#include <thread>

#include "gtest/gtest.h"
#include "tests/support/temp_dir.h"

namespace plexus {
namespace {

std::optional<int> Version2(std::string_view max) {
  const TempDir mount;
  mount.Write("cpu.max", max);
  return CgroupCoreLimit(mount.path());
}

std::optional<int> Version1(std::string_view quota) {
  const TempDir mount;
  mount.Write("cpu/cpu.cfs_quota_us", quota);
  mount.Write("cpu/cpu.cfs_period_us", "100000\n");
  return CgroupCoreLimit(mount.path());
}

TEST(CgroupCoreLimitTest, RoundsDownButNotToZero) {
  EXPECT_EQ(Version2("250000 100000\n"), 2);
  EXPECT_EQ(Version2("10000 100000\n"), 1);
  EXPECT_EQ(Version1("400000\n"), 4);
}

TEST(CgroupCoreLimitTest, IsUnsetWithoutAQuota) {
  EXPECT_EQ(Version2("max 100000\n"), std::nullopt);
  EXPECT_EQ(Version2("100000 0\n"), std::nullopt);
  EXPECT_EQ(Version2(""), std::nullopt);
  EXPECT_EQ(Version1("-1\n"), std::nullopt);
  EXPECT_EQ(CgroupCoreLimit(TempDir().path()), std::nullopt);
}

TEST(UsableCoresTest, FollowsTheAffinity) {
  // On a thread of its own, so that other tests keep their cores.
  const std::jthread pinned([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(UsableCores(), 1);
  });
}

}  // namespace
}  // namespace plexus
