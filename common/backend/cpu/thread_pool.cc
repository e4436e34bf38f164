#include "common/backend/cpu/thread_pool.h"

#include <chrono>

#include "hwy/cache_control.h"

#if HWY_ARCH_X86
#include <xmmintrin.h>
#endif

namespace plexus::cpu {
namespace {

// Longer than the gaps within a step and between steps, which a wake-up would double.
constexpr std::chrono::microseconds kSpinTime(500);

// Denormals cost a hundred cycles each on some processors. Results must not depend on the thread,
// so every thread flushes them while it runs tasks.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(Get()) { Set(saved_ | kFlush); }
  ~FlushDenormals() { Set(saved_); }

 private:
#if HWY_ARCH_X86
  static constexpr uint64_t kFlush = 0x8040;
  static uint64_t Get() { return _mm_getcsr(); }
  static void Set(uint64_t mode) { _mm_setcsr(mode); }
#elif HWY_ARCH_ARM_A64
  static constexpr uint64_t kFlush = 1 << 24;
  static uint64_t Get() { return __builtin_aarch64_get_fpcr64(); }
  static void Set(uint64_t mode) { __builtin_aarch64_set_fpcr64(mode); }
#else
  static constexpr uint64_t kFlush = 0;
  static uint64_t Get() { return 0; }
  static void Set(uint64_t) {}
#endif

  const uint64_t saved_;
};

// Returns whether `done` came true within the spin time. Yields now and then, in case the thread
// being waited for needs this core.
bool SpinUntil(absl::FunctionRef<bool()> done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
      hwy::Pause();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads, const std::atomic<int>* borrowed)
    : shares_(threads), borrowed_(borrowed) {
  for (int thread = 1; thread < threads; ++thread) {
    workers_.emplace_back([this, thread] { Work(thread); });
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
}

void ThreadPool::Run(int64_t count, Task task) {
  const FlushDenormals flush;
  if (count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < count && !skipping(); ++index) task(index, 0);
    return;
  }

  task_ = &task;
  for (int thread = 0; thread < threads(); ++thread) {
    shares_[thread].next.store(count * thread / threads(), std::memory_order_relaxed);
    shares_[thread].end = count * (thread + 1) / threads();
  }
  open_ = true;
  ++generation_;
  generation_.notify_all();
  Drain(0);

  open_ = false;
  if (SpinUntil([&] { return inside_ == 0; })) return;
  for (int inside = inside_; inside != 0; inside = inside_) inside_.wait(inside);
}

void ThreadPool::Work(int thread) {
  const FlushDenormals flush;
  uint32_t seen = 0;
  while (true) {
    if (!SpinUntil([&] { return generation_ != seen; })) generation_.wait(seen);
    RestWhileBorrowed(thread);
    seen = generation_;
    if (stopping_) return;
    // Entering before looking means that Run either sees this thread inside or has closed the loop
    // to it.
    ++inside_;
    if (open_) Drain(thread);
    if (--inside_ == 0) inside_.notify_one();
  }
}

void ThreadPool::RestWhileBorrowed(int thread) const {
  if (borrowed_ == nullptr) return;
  for (int cores = *borrowed_; thread <= cores; cores = *borrowed_) borrowed_->wait(cores);
}

void ThreadPool::Drain(int thread) {
  for (int i = 0; i < threads(); ++i) {
    Share& share = shares_[(thread + i) % threads()];
    for (int64_t index = share.next++; index < share.end && !skipping(); index = share.next++) {
      (*task_)(index, thread);
    }
  }
}

}  // namespace plexus::cpu
