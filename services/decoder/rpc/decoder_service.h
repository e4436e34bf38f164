#pragma once

#include <memory>
#include <string>

#include "common/base/status.h"
#include "common/rpc/stage.h"
#include "services/decoder/limits.h"

namespace plexus {

class Backend;
class TraceSink;
struct Model;

struct DecoderOptions {
  // What clients call the model.
  std::string name;
  DecoderLimits limits;
  // Whether to run two small steps before serving.
  bool warm_up = false;
  // If not null, receives every intermediate, and must outlive the service.
  TraceSink* trace = nullptr;
};

// Loads the backbone and makes the plexus.v1.Decoder service. `backend` must outlive it.
absl::StatusOr<std::unique_ptr<Stage>> MakeDecoderService(const Model& model, Backend& backend,
                                                          const DecoderOptions& options);

}  // namespace plexus
