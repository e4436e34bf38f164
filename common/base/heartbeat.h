#pragma once

#include <atomic>
#include <chrono>

namespace plexus {

// Tells other threads how long a loop with work in hand has made no progress. It takes no lock, so
// it can be read however the loop is stuck.
class Heartbeat {
 public:
  // Progress was made, and work remains.
  void Beat() { last_ = Clock::now(); }

  // Work has arrived. That starts the clock, unless it runs already.
  void Expect() {
    Clock::time_point resting = kResting;
    last_.compare_exchange_strong(resting, Clock::now());
  }

  // No work remains.
  void Rest() { last_ = kResting; }

  double seconds_without_progress() const {
    const Clock::time_point last = last_;
    return last == kResting ? 0 : std::chrono::duration<double>(Clock::now() - last).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kResting = Clock::time_point::max();

  std::atomic<Clock::time_point> last_ = kResting;
};

}  // namespace plexus
