#include "services/gateway/core/front.h"

#include <utility>

#include "common/telemetry/log.h"

namespace plexus::gateway {
namespace {

absl::Status ShuttingDown() {
  return absl::UnavailableError("the server is shutting down; send the request again");
}

}  // namespace

void Front::SetPipeline(std::shared_ptr<const Pipeline> pipeline) {
  const std::scoped_lock lock(mutex_);
  pipeline_.swap(pipeline);
}

absl::StatusOr<std::shared_ptr<const Pipeline>> Front::pipeline() const {
  const std::scoped_lock lock(mutex_);
  if (!pipeline_) return absl::UnavailableError("the model is still loading; try again shortly");
  return pipeline_;
}

void Front::Enter(Phase phase) {
  phase_ = phase;
  if (phase == Phase::kCutting) cut_.request_stop();
}

absl::Status Front::CheckHealth() const {
  if (phase_ != Phase::kServing) return ShuttingDown();
  ASSIGN_OR_RETURN(const auto current, pipeline());
  return current->stages().CanGenerate() ? absl::OkStatus()
                                         : absl::UnavailableError("no decoder is available");
}

absl::Status Front::Admit(std::string_view authorization) const {
  return phase_ >= Phase::kRefusing ? ShuttingDown() : keys_.Check(authorization);
}

absl::Status Front::Serve(std::string_view method, const Caller& client, Attempt attempt,
                          absl::FunctionRef<bool()> has_replied) const {
  Stopwatch watch;
  std::stop_source stop;
  const std::stop_callback on_leaving(client.stop, [&] { stop.request_stop(); });
  const std::stop_callback on_cut(cut_.get_token(), [&] { stop.request_stop(); });

  absl::StatusOr<std::shared_ptr<const Pipeline>> current = pipeline();
  absl::Status status = current.status();
  for (std::shared_ptr<const Pipeline> tried; current.ok() && *current != tried;
       current = pipeline()) {
    tried = *current;
    status = attempt(*tried, {stop.get_token(), client.request_id});
    if (!absl::IsUnavailable(status) || has_replied()) break;
  }
  if (absl::IsCancelled(status) && cut_.stop_requested()) status = ShuttingDown();
  LogRequest("gateway", method, client.request_id, status, watch.Lap());
  return status;
}

}  // namespace plexus::gateway
