#include "common/rpc/host.h"

#include <chrono>
#include <mutex>
#include <utility>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"

namespace plexus {
namespace {

// gRPC's default of 4 MiB is less than one tokenizer, or the rows of one clip.
constexpr int kMaxMessageBytes = 1 << 30;

}  // namespace

absl::StatusOr<std::unique_ptr<Host>> Host::Start(grpc::Service& service, const Options& options) {
  static std::once_flag once;
  std::call_once(once, [] {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });

  grpc::ServerBuilder builder;
  builder.RegisterService(&service);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Otherwise two processes could share a port without either noticing.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  if (!options.address.empty()) {
    builder.AddListeningPort(options.address, grpc::InsecureServerCredentials(), &port);
  }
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

Host::~Host() { server_->Shutdown(std::chrono::system_clock::now()); }

std::shared_ptr<grpc::Channel> Host::Connect() const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  return server_->InProcessChannel(arguments);
}

}  // namespace plexus
