#pragma once

#include <memory>

#include "services/decoder/step_runner.h"

namespace plexus {
class Backend;
class TraceSink;
struct Model;
}  // namespace plexus

namespace plexus::decoder {

// Loads a model's backbone, sized for any step that a scheduler with `options` plans. The runner
// holds the back end's turn for each step. `backend`, and `trace` if not null, must outlive it.
absl::StatusOr<std::unique_ptr<StepRunner>> LoadModelRunner(const Model& model, Backend& backend,
                                                            const SchedulerOptions& options,
                                                            TraceSink* trace);

}  // namespace plexus::decoder
