#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace plexus {

// Returns false, early, if `stop` is requested.
inline bool SleepUnlessStopped(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

// A thread that calls `action` at once and then after each pause, until it is destroyed.
inline std::jthread Repeat(std::chrono::milliseconds pause,
                           std::function<void(const std::stop_token&)> action) {
  return std::jthread([pause, action = std::move(action)](const std::stop_token& stop) {
    do {
      action(stop);
    } while (SleepUnlessStopped(pause, stop));
  });
}

}  // namespace plexus
