#include "common/base/gate.h"

#include "absl/cleanup/cleanup.h"

namespace plexus {

absl::StatusOr<Gate::Pass> Gate::Enter(absl::FunctionRef<bool()> cancelled, bool returns) {
  std::unique_lock lock(mutex_);
  if (!returns && inside_ + std::ssize(queue_) >= places_ + max_waiting_) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("%d requests are waiting already; try again shortly", queue_.size()));
  }
  const auto place = queue_.emplace(queue_.end());
  const absl::Cleanup leave_queue = [&] {
    queue_.erase(place);
    changed_.notify_all();
  };
  while (!cancelled()) {
    if (place == queue_.begin() && inside_ < places_) {
      ++inside_;
      return Pass(this);
    }
    changed_.wait_for(lock, kCancellationPoll);
  }
  return absl::CancelledError("the request was cancelled");
}

void Gate::Leave::operator()(Gate* gate) const {
  const std::scoped_lock lock(gate->mutex_);
  --gate->inside_;
  gate->inside_.notify_all();
  gate->changed_.notify_all();
}

}  // namespace plexus
