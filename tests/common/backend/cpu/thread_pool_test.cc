#include "common/backend/cpu/thread_pool.h"

#include <cfloat>
#include <latch>

#include "gmock/gmock.h"

namespace plexus::cpu {
namespace {

using testing::Each;

TEST(ThreadPoolTest, RunsEveryIndexOnceInLoopAfterLoop) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int loop = 0; loop < 2000; ++loop) {
      std::vector<int> runs(loop % 23);
      pool.Run(std::ssize(runs), [&](int64_t index, int) { ++runs[index]; });
      ASSERT_THAT(runs, Each(1));
    }
  }
}

TEST(ThreadPoolTest, EveryThreadWorksUnderItsOwnNumber) {
  ThreadPool pool(4);
  std::latch all_inside(4);
  std::vector<int> tasks(4);
  pool.Run(4, [&](int64_t, int thread) {
    ++tasks.at(thread);
    all_inside.arrive_and_wait();
  });
  EXPECT_THAT(tasks, Each(1));
}

TEST(ThreadPoolTest, OthersFinishTheShareOfAThreadThatIsHeldUp) {
  ThreadPool pool(2);
  std::latch others(9);
  std::vector<int> threads(10);
  pool.Run(10, [&](int64_t index, int thread) {
    threads[index] = thread;
    index == 0 ? others.wait() : others.count_down();
  });
  EXPECT_THAT(std::span(threads).subspan(1, 4), Each(1 - threads[0]));
}

TEST(ThreadPoolTest, StartsNoMoreTasksOnceAbandoned) {
  for (const int threads : {1, 3}) {
    ThreadPool pool(threads);
    std::atomic<bool> abandoned = false;
    std::atomic<int> runs = 0;
    pool.SkipWhile(&abandoned);
    pool.Run(1000, [&](int64_t, int) { abandoned = ++runs > 0; });
    EXPECT_LE(runs, threads);

    pool.SkipWhile(nullptr);
    runs = 0;
    pool.Run(1000, [&](int64_t, int) { ++runs; });
    EXPECT_EQ(runs, 1000);
  }
}

TEST(ThreadPoolTest, AWorkerRestsWhileItsCoreIsBorrowed) {
  std::atomic<int> borrowed = 1;
  ThreadPool pool(2, &borrowed);
  std::vector<int> threads(10000, -1);
  pool.Run(std::ssize(threads), [&](int64_t index, int thread) { threads[index] = thread; });
  EXPECT_THAT(threads, Each(0));

  borrowed = 0;
  borrowed.notify_all();
  std::latch both_inside(2);
  pool.Run(2, [&](int64_t, int) { both_inside.arrive_and_wait(); });
}

TEST(ThreadPoolTest, FlushesDenormalsOnEveryThreadAndOnlyInsideALoop) {
  volatile float smallest = FLT_MIN;
  ThreadPool pool(3);
  std::latch all_inside(3);
  std::vector<float> halves(3, 1);
  pool.Run(3, [&](int64_t, int thread) {
    halves[thread] = smallest / 2;
    all_inside.arrive_and_wait();
  });
  EXPECT_THAT(halves, Each(0));
  EXPECT_GT(smallest / 2, 0);
}

}  // namespace
}  // namespace plexus::cpu
