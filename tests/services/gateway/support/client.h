#pragma once

#include <string>
#include <string_view>

namespace plexus::gateway {

// A connection to a port on loopback that sends and receives raw bytes.
class Client {
 public:
  explicit Client(int port);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  void Send(std::string_view bytes) const;

  // Reads up to and including `marker`, or until the server closes.
  std::string ReadThrough(std::string_view marker);
  std::string ReadAll();

 private:
  bool ReadMore();

  const int socket_;
  std::string received_;
};

// A request after which the server closes the connection.
std::string LastRequest(std::string_view method, std::string_view path, std::string_view body = "");

// The whole response to `request`, on a connection of its own.
std::string Fetch(int port, std::string_view request);

}  // namespace plexus::gateway
