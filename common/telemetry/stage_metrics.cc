#include "common/telemetry/stage_metrics.h"

#include "absl/strings/str_cat.h"

namespace plexus {
namespace {

std::string Name(const std::string& stage, std::string_view rest) {
  return absl::StrCat("plexus_", stage, "_", rest);
}

Counter Outcome(const std::string& stage, const char* outcome) {
  return {Name(stage, "requests_total"), "Requests that have ended.", {{"outcome", outcome}}};
}

}  // namespace

Outcomes::Outcomes(const std::string& stage)
    : ok_(Outcome(stage, "ok")),
      cancelled_(Outcome(stage, "cancelled")),
      invalid_(Outcome(stage, "invalid")),
      refused_(Outcome(stage, "refused")),
      failed_(Outcome(stage, "failed")) {}

void Outcomes::Count(const absl::Status& status) const {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return ok_.Add();
    case absl::StatusCode::kCancelled:
      return cancelled_.Add();
    case absl::StatusCode::kInvalidArgument:
      return invalid_.Add();
    case absl::StatusCode::kResourceExhausted:
      return refused_.Add();
    default:
      return failed_.Add();
  }
}

QueueMetrics::QueueMetrics(const std::string& stage, const std::string& unit)
    : waiting(Name(stage, "waiting"), "Requests in the queue."),
      running(Name(stage, "running"), "Requests being worked on."),
      backlog(Name(stage, "backlog_" + unit), "Work that has been accepted and not yet done.") {}

TokenTimes::TokenTimes(const std::string& stage)
    : first_(Histogram::OfSeconds(Name(stage, "time_to_first_token_seconds"),
                                  "From a request's arrival to its first token.")),
      between_(Histogram::OfSeconds(Name(stage, "time_between_tokens_seconds"),
                                    "From one token of a reply to the next.")) {}

}  // namespace plexus
