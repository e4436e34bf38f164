#pragma once

#include <csignal>
#include <functional>
#include <thread>

namespace plexus::cli {

// While it lives, the first SIGINT calls a function, on another thread, and does not end the
// process. Only one may exist at a time.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> action);
  ~OnInterrupt();

 private:
  struct sigaction previous_{};
  std::jthread thread_;
};

}  // namespace plexus::cli
