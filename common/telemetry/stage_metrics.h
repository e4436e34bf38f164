// The metrics that several stages have alike, each named "plexus_<stage>_...".
#pragma once

#include <string>

#include "common/base/status.h"
#include "common/telemetry/metrics.h"

namespace plexus {

// Counts requests by how they ended.
class Outcomes {
 public:
  explicit Outcomes(const std::string& stage);

  void Count(const absl::Status& status) const;

 private:
  Counter ok_, cancelled_, invalid_, refused_, failed_;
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
