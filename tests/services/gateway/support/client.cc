#include "tests/services/gateway/support/client.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace plexus::gateway {

Client::Client(int port) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  PCHECK(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
}

Client::~Client() { close(socket_); }

void Client::Send(std::string_view bytes) const {
  PCHECK(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes));
}

bool Client::ReadMore() {
  std::array<char, 1 << 16> buffer;
  const ssize_t size = recv(socket_, buffer.data(), buffer.size(), 0);
  if (size > 0) received_.append(buffer.data(), size);
  return size > 0;
}

std::string Client::ReadThrough(std::string_view marker) {
  while (received_.find(marker) == std::string::npos) {
    if (!ReadMore()) return std::exchange(received_, "");
  }
  std::string bytes = received_.substr(0, received_.find(marker) + marker.size());
  received_.erase(0, bytes.size());
  return bytes;
}

std::string Client::ReadAll() {
  while (ReadMore()) {
  }
  return std::exchange(received_, "");
}

std::string LastRequest(std::string_view method, std::string_view path, std::string_view body) {
  return absl::StrCat(method, " ", path,
                      " HTTP/1.1\r\nConnection: close\r\nContent-Length: ", body.size(), "\r\n\r\n",
                      body);
}

std::string Fetch(int port, std::string_view request) {
  Client client(port);
  client.Send(request);
  return client.ReadAll();
}

}  // namespace plexus::gateway
