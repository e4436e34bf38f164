#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/rpc/host.h"
#include "services/cli/commands.h"
#include "services/gateway/gateway.h"

namespace plexus {
class Backend;
class Gate;
class TraceSink;
}  // namespace plexus

namespace plexus::cli {

// All four services in one process, calling each other over in-process channels. The encoder and
// the decoder share one back end, and so its threads. Those lend up to half of their cores to the
// media service while it has files to decode.
class Cluster {
 public:
  struct Options {
    // If `grpc_port` is set, the gateway, media, encoder and decoder also listen on it and on the
    // three ports after it.
    std::string host;
    std::optional<int> grpc_port;
    TraceSink* trace = nullptr;
    // Of a recording to transcribe, and of its file.
    double max_seconds = std::numeric_limits<double>::infinity();
    int64_t max_file_bytes = std::numeric_limits<int64_t>::max();
  };

  explicit Cluster(const GatewayOptions& gateway = {});
  ~Cluster();

  // Finds and loads the model, and makes the gateway ready. Call once.
  absl::Status Start(const ModelFlags& flags, const Options& options);

  Gateway& gateway() { return *gateway_; }

  // These are valid once started.
  const std::string& model_name() const { return model_name_; }
  std::shared_ptr<grpc::Channel> ConnectToChat() const { return chat_host_->Connect(); }

 private:
  // Hosts one of the stages behind the gateway, and connects to it.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> AddStage(std::shared_ptr<grpc::Service> service,
                                                          const Host::Options& options);

  // Each of these uses those above it.
  std::shared_ptr<Gate> media_gate_;
  std::unique_ptr<Backend> backend_;
  std::vector<std::shared_ptr<grpc::Service>> stages_;
  std::vector<std::unique_ptr<Host>> stage_hosts_;
  std::unique_ptr<Gateway> gateway_;
  std::unique_ptr<Host> chat_host_;

  std::string model_name_;
};

// "host:port", with brackets round an IPv6 address.
std::string JoinHostPort(const std::string& host, int port);

}  // namespace plexus::cli
