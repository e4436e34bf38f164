#pragma once

#include <memory>

#include "common/base/status.h"
#include "services/gateway/core/stages.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace plexus::gateway {

struct RemoteModel {
  ModelInfo info;
  // Every call carries the fingerprint of the model that `info` describes.
  std::unique_ptr<Stages> stages;
};

// Asks the decoder which model it serves. The other two channels are not used until a request has
// media, and may be null if the model takes none.
absl::StatusOr<RemoteModel> ConnectStages(const std::shared_ptr<grpc::Channel>& media,
                                          const std::shared_ptr<grpc::Channel>& encoder,
                                          const std::shared_ptr<grpc::Channel>& decoder);

}  // namespace plexus::gateway
