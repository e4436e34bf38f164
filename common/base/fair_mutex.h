#pragma once

#include <atomic>
#include <cstdint>

namespace plexus {

// A mutex that serves its waiters in order of arrival, so that a thread which unlocks and at once
// locks again cannot starve the others.
class FairMutex {
 public:
  void lock() {
    const uint32_t ticket = next_.fetch_add(1);
    for (uint32_t serving = serving_; serving != ticket; serving = serving_) serving_.wait(serving);
  }

  void unlock() {
    serving_.fetch_add(1);
    serving_.notify_all();
  }

 private:
  std::atomic<uint32_t> next_ = 0;
  std::atomic<uint32_t> serving_ = 0;
};

}  // namespace plexus
