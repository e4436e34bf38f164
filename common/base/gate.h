#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "common/base/status.h"

namespace plexus {

// How often a thread that waits asks whether its caller has left.
inline constexpr std::chrono::milliseconds kCancellationPoll(20);

// Lets a few threads in at a time, in order of arrival. Thread-safe.
class Gate {
  struct Leave {
    void operator()(Gate* gate) const;
  };

 public:
  // Holds a place until it is destroyed.
  using Pass = std::unique_ptr<Gate, Leave>;

  Gate(int places, int max_waiting) : places_(places), max_waiting_(max_waiting) {}

  // Waits for a place. Returns ResourceExhausted if too many wait already, or Cancelled.
  // A thread that `returns` for more of the same work is never refused.
  absl::StatusOr<Pass> Enter(absl::FunctionRef<bool()> cancelled, bool returns = false);

  // The places taken. Whoever waits on it is told of each that is given up.
  const std::atomic<int>& inside() const { return inside_; }

 private:
  const int places_;
  const int max_waiting_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<bool> queue_;  // A node for each thread that waits.
  std::atomic<int> inside_ = 0;
};

}  // namespace plexus
