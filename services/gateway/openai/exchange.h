// What the routes share. A route that fails returns the error, and leaves sending it to its caller.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "services/gateway/core/pipeline.h"
#include "services/gateway/http/handler.h"
#include "services/gateway/options.h"

namespace plexus::gateway {

struct Exchange {
  const Pipeline& pipeline;
  const GatewayOptions& options;
  int64_t start_time;
  const http::Request& request;
  const Caller& caller;
  http::Responder& responder;
};

http::Response JsonResponse(int status, std::string body);
http::Response ErrorResponse(const absl::Status& error);

// Server-sent events. The headers wait for the first, so that a refusal has its own HTTP status.
class EventStream {
 public:
  explicit EventStream(http::Responder& responder) : responder_(responder) {}

  void Write(std::string events);

 private:
  http::Responder& responder_;
  bool started_ = false;
};

absl::Status ServeChat(const Exchange& exchange);
absl::Status ServeCompletion(const Exchange& exchange);
absl::Status ServeTokenize(const Exchange& exchange);
absl::Status ServeTranscription(const Exchange& exchange);
absl::Status ServeTranslation(const Exchange& exchange);

}  // namespace plexus::gateway
