// The metrics that several stages have alike, each named "plexus_<stage>_...".
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/telemetry/metrics.h"

namespace plexus {

// "ok", "cancelled", "invalid", "refused" or "failed".
std::string_view OutcomeName(const absl::Status& status);

// Counts requests by how they ended.
class Outcomes {
 public:
  explicit Outcomes(const std::string& stage);

  void Count(const absl::Status& status) const { counters_.at(OutcomeName(status)).Add(); }

 private:
  std::map<std::string_view, Counter> counters_;
};

struct QueueMetrics {
  // `unit` is what the stage's work is measured in, such as "tokens".
  QueueMetrics(const std::string& stage, const std::string& unit);

  Gauge waiting;
  Gauge running;
  Gauge backlog;
};

// Times the tokens of replies.
class TokenTimes {
 public:
  explicit TokenTimes(const std::string& stage);

  // `watch` started when the request came.
  void Observe(Stopwatch& watch, bool is_first) const {
    (is_first ? first_ : between_).Observe(watch.Lap());
  }

 private:
  Histogram first_, between_;
};

}  // namespace plexus
