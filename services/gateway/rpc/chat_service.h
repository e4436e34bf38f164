#pragma once

#include <memory>

#include "services/gateway/core/front.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace plexus::gateway {

// Serves plexus.v1.Chat from a pipeline.
class ChatService {
 public:
  // `front` must outlive the service, and the service the server that hosts it.
  explicit ChatService(const Front& front);
  ~ChatService();

  grpc::Service& service();

  // Whether any call is open.
  bool busy() const;

 private:
  class Handler;
  const std::unique_ptr<Handler> handler_;
};

}  // namespace plexus::gateway
