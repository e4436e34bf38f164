#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace plexus::cpu {

// Runs loops on several threads. Between loops that follow closely the workers spin, and otherwise
// they sleep. One thread at a time may use it, and counts as one of its threads.
class ThreadPool {
 public:
  using Task = absl::FunctionRef<void(int64_t index, int thread)>;

  // As many workers as `borrowed` says sleep until it is notified of a change, and leave their
  // cores to other work. It must outlive the pool, and be 0 when that is destroyed.
  explicit ThreadPool(int threads, const std::atomic<int>* borrowed = nullptr);
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  // Calls `task` for every index in [0, count), with denormals flushed to zero on every thread.
  // Each thread takes consecutive indices from its own share, and then helps with the others', so
  // a thread that the system has paused delays no more than its current task.
  void Run(int64_t count, Task task);

  // Loops start no more tasks while `*abandoned` is true. Null stands for false.
  void SkipWhile(const std::atomic<bool>* abandoned) { abandoned_ = abandoned; }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  void Work(int thread);
  void Drain(int thread);
  void RestWhileBorrowed(int thread) const;
  bool skipping() const {
    return abandoned_ != nullptr && abandoned_->load(std::memory_order_relaxed);
  }

  std::vector<Share> shares_;
  const Task* task_ = nullptr;
  const std::atomic<int>* const borrowed_;
  const std::atomic<bool>* abandoned_ = nullptr;
  // Counts the loops; workers wait on it.
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  // Whether workers may join the loop, and how many are in it.
  alignas(64) std::atomic<bool> open_ = false;
  std::atomic<int> inside_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace plexus::cpu
