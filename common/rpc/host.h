#pragma once

#include <memory>
#include <string>

#include "common/base/status.h"

namespace grpc {
class Channel;
class Server;
class Service;
}  // namespace grpc

namespace plexus {

// A gRPC server for one service, with health checking and reflection.
class Host {
 public:
  struct Options {
    // The service's full name, such as "plexus.v1.Media", under which its health is reported.
    std::string name;
    // "host:port" to listen on as well as in this process. Port 0 picks a free one.
    std::string address;
  };

  // `service` must outlive the host.
  static absl::StatusOr<std::unique_ptr<Host>> Start(grpc::Service& service,
                                                     const Options& options);

  // Cancels the calls in flight and waits for their handlers.
  ~Host();

  // A channel to the service from within this process.
  std::shared_ptr<grpc::Channel> Connect() const;

  // The TCP port, or 0 if there is none.
  int port() const { return port_; }

 private:
  Host(std::unique_ptr<grpc::Server> server, int port);

  const std::unique_ptr<grpc::Server> server_;
  const int port_;
};

}  // namespace plexus
