#pragma once

#include <cstdint>
#include <string_view>

#include "services/gateway/core/api_keys.h"
#include "services/gateway/core/pipeline.h"
#include "services/gateway/http/handler.h"
#include "services/gateway/options.h"

namespace plexus::gateway {

// Serves the routes of docs/api.md from a pipeline.
class OpenAiApi : public http::Handler {
 public:
  // All three must outlive the handler.
  OpenAiApi(const PipelineSlot& pipeline, const GatewayOptions& options, const ApiKeys& keys);

  void Handle(http::Request request, http::Responder& client) override;
  std::optional<http::Response> Screen(const http::Request& head) override;
  bool IsUpload(const http::Request& head) override;
  http::Response Refusal(const http::Request& head, int status, std::string_view message) override;

 private:
  const PipelineSlot& pipeline_;
  const GatewayOptions& options_;
  const ApiKeys& keys_;
  const int64_t start_time_;
};

}  // namespace plexus::gateway
