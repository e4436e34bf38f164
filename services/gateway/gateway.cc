#include "services/gateway/gateway.h"

#include <utility>

#include "services/gateway/core/pipeline.h"
#include "services/gateway/http/server.h"
#include "services/gateway/openai/api.h"
#include "services/gateway/rpc/chat_service.h"
#include "services/gateway/rpc/remote_stages.h"
#include "services/gateway/transcription/transcribe.h"

namespace plexus {

// Each part uses only those above it, so they are destroyed in a safe order.
struct Gateway::Parts {
  explicit Parts(GatewayOptions given) : options(std::move(given)) {}

  const GatewayOptions options;
  const gateway::ApiKeys keys{options.api_keys};
  gateway::PipelineSlot pipeline;
  gateway::ChatService chat{pipeline, keys};
  gateway::OpenAiApi api{pipeline, options, keys};
  std::unique_ptr<http::Server> server;
};

Gateway::Gateway(GatewayOptions options) : parts_(std::make_unique<Parts>(std::move(options))) {}

Gateway::~Gateway() = default;

absl::StatusOr<int> Gateway::ListenHttp(const std::string& host, int port) {
  const GatewayOptions& options = parts_->options;
  http::Limits limits;
  limits.body_bytes = options.max_body;
  limits.total_body_bytes = std::max(limits.total_body_bytes, 4 * limits.body_bytes);
  limits.upload_bytes = options.max_upload;
  limits.total_upload_bytes = std::max(limits.total_upload_bytes, 4 * limits.upload_bytes);
  limits.idle_timeout =
      std::chrono::milliseconds(static_cast<int64_t>(options.idle_seconds * 1000));
  ASSIGN_OR_RETURN(parts_->server, http::Server::Start(host, port, parts_->api, limits));
  return parts_->server->port();
}

absl::Status Gateway::Connect(const Stages& stages) {
  ASSIGN_OR_RETURN(gateway::RemoteModel model,
                   gateway::ConnectStages(stages.media, stages.encoder, stages.decoder));
  ASSIGN_OR_RETURN(auto pipeline,
                   gateway::Pipeline::Create(std::move(model.info), std::move(model.stages)));
  parts_->pipeline.Fill(std::move(pipeline));
  return absl::OkStatus();
}

absl::StatusOr<Transcript> Gateway::Transcribe(
    const TranscriptionRequest& request, Spool& file,
    const std::function<void(const Transcript&)>& on_progress) const {
  ASSIGN_OR_RETURN(const gateway::Pipeline* pipeline, parts_->pipeline.Get());
  ASSIGN_OR_RETURN(const std::string_view bytes, file.View());
  return gateway::Transcribe(*pipeline, parts_->options.transcription, request, {file, bytes}, {},
                             on_progress);
}

grpc::Service& Gateway::chat_service() { return parts_->chat.service(); }

}  // namespace plexus
