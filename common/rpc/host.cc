#include "common/rpc/host.h"

#include <chrono>
#include <mutex>
#include <utility>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"

namespace plexus {

absl::StatusOr<std::unique_ptr<Host>> Host::Start(const std::vector<grpc::Service*>& services,
                                                  const Options& options) {
  static std::once_flag once;
  std::call_once(once, [] {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });

  grpc::ServerBuilder builder;
  for (grpc::Service* service : services) builder.RegisterService(service);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  int port = 0;
  if (!options.address.empty()) Listen(options.address, options.tls, builder, port);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return absl::UnavailableError(absl::StrFormat("%s cannot listen on %s; is the port in use?",
                                                  options.name, options.address));
  }
  server->GetHealthCheckService()->SetServingStatus(options.name, true);
  return std::unique_ptr<Host>(new Host(std::move(server), port));
}

Host::Host(std::unique_ptr<grpc::Server> server, int port)
    : server_(std::move(server)), port_(port) {}

Host::~Host() {
  // Replies that are complete may still be on their way out.
  const std::chrono::milliseconds grace(port_ == 0 ? 0 : 100);
  server_->Shutdown(std::chrono::system_clock::now() + grace);
}

void Host::SetHealthy(bool healthy) { server_->GetHealthCheckService()->SetServingStatus(healthy); }

std::shared_ptr<grpc::Channel> Host::Connect() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  return server_->InProcessChannel(arguments);
}

}  // namespace plexus
