#include "common/rpc/stage.h"

#include "common/telemetry/log.h"
#include "grpcpp/server_context.h"

namespace plexus {

std::string_view MetadataOf(const grpc::ServerContextBase& context, const char* key) {
  const auto& metadata = context.client_metadata();
  const auto found = metadata.find(key);
  if (found == metadata.end()) return {};
  return {found->second.data(), found->second.size()};
}

Stage::OpenCall::OpenCall(Stage& stage, const char* method, const grpc::ServerContextBase& context)
    : stage_(stage), method_(method), request_id_(RequestId(MetadataOf(context, kRequestIdKey))) {
  ++stage_.open_calls_;
}

void Stage::OpenCall::End(const absl::Status& status) {
  LogRequest(stage_.identity_.name, method_, request_id_, status, watch_.Lap());
}

}  // namespace plexus
