#include "services/cli/interrupt.h"

#include <semaphore.h>

#include <utility>

namespace plexus::cli {
namespace {

// Posting to a semaphore is one of the few things that a signal handler may do.
sem_t interrupted;

}  // namespace

OnInterrupt::OnInterrupt(std::function<void()> action) {
  sem_init(&interrupted, /*pshared=*/0, /*value=*/0);
  thread_ = std::jthread([action = std::move(action)](const std::stop_token& stop) {
    while (sem_wait(&interrupted) != 0) {
    }
    if (!stop.stop_requested()) action();
  });
  struct sigaction handling{};
  handling.sa_handler = [](int) { sem_post(&interrupted); };
  handling.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &handling, &previous_);
}

OnInterrupt::~OnInterrupt() {
  sigaction(SIGINT, &previous_, nullptr);
  thread_.request_stop();
  sem_post(&interrupted);
}

}  // namespace plexus::cli
