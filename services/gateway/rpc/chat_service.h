#pragma once

#include <memory>

#include "services/gateway/core/api_keys.h"
#include "services/gateway/core/pipeline.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace plexus::gateway {

// Serves plexus.v1.Chat from a pipeline.
class ChatService {
 public:
  // Both must outlive the service, and the service the server that hosts it.
  ChatService(const PipelineSlot& pipeline, const ApiKeys& keys);
  ~ChatService();

  grpc::Service& service();

 private:
  class Handler;
  const std::unique_ptr<Handler> handler_;
};

}  // namespace plexus::gateway
