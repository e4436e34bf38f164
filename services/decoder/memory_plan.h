#pragma once

#include <cstdint>

#include "common/models/recipe/model.h"
#include "services/decoder/limits.h"
#include "services/decoder/scheduler.h"

namespace plexus {
class Backend;
}  // namespace plexus

namespace plexus::decoder {

struct MemoryPlan {
  // One sequence of this length always fits.
  int context_length = 0;
  SchedulerOptions scheduler;
};

// Divides the KV memory between full and sliding layers. `memory_limit` is the whole process's.
// Refuses, by the flags' names, limits that cannot be met.
absl::StatusOr<MemoryPlan> PlanMemory(const Model& model, const DecoderLimits& limits,
                                      int64_t memory_limit);

// The same, for a back end that does not hold the backbone yet.
absl::StatusOr<MemoryPlan> PlanMemory(const Model& model, DecoderLimits limits, Backend& backend);

}  // namespace plexus::decoder
