#pragma once

#include <cstdint>
#include <memory>

#include "common/base/status.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace plexus {

class Backend;
class TraceSink;
struct Model;

struct EncoderOptions {
  int max_waiting = 256;
  // For the rows of recent clips and images.
  int64_t cache_bytes = int64_t{128} << 20;
  // If not null, receives every intermediate, and must outlive the service.
  TraceSink* trace = nullptr;
};

// Loads the towers and makes the plexus.v1.Encoder service. `backend` must outlive it.
absl::StatusOr<std::shared_ptr<grpc::Service>> MakeEncoderService(const Model& model,
                                                                  Backend& backend,
                                                                  const EncoderOptions& options);

}  // namespace plexus
