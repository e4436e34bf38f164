#include <semaphore.h>

#include <csignal>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/base/file.h"
#include "services/cli/cluster.h"
#include "services/cli/commands.h"

namespace plexus::cli {
namespace {

// Posting to a semaphore is one of the few things that a signal handler may do.
sem_t stop_requested;

// The first SIGINT or SIGTERM posts `stop_requested`. Another ends the process at once.
void CatchStopSignals() {
  sem_init(&stop_requested, /*pshared=*/0, /*value=*/0);
  struct sigaction action{};
  action.sa_handler = [](int) { sem_post(&stop_requested); };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

// Adds the keys in a file, one a line. An empty key must not leave the server open by mistake.
absl::Status ReadKeys(const std::string& path, std::vector<std::string>& keys) {
  if (std::ranges::count(keys, "") > 0) return Invalid("an API key is empty");
  if (path.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  const size_t before = keys.size();
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty() && !line.starts_with('#')) keys.emplace_back(line);
  }
  return keys.size() > before ? absl::OkStatus() : Invalid("%s holds no API key", path);
}

}  // namespace

absl::Status Serve(const ModelFlags& model, const ServeFlags& flags) {
  GatewayOptions gateway = flags.gateway;
  RETURN_IF_ERROR(ReadKeys(flags.api_key_file, gateway.api_keys));
  Cluster cluster(gateway);
  // Before the model loads, so that a port in use is reported at once and /health can say "not
  // yet".
  ASSIGN_OR_RETURN(const int port, cluster.gateway().ListenHttp(flags.host, flags.port));
  RETURN_IF_ERROR(cluster.Start(model, {.host = flags.host,
                                        .grpc_port = flags.grpc_port,
                                        .max_seconds = flags.max_duration,
                                        .max_file_bytes = gateway.max_upload}));

  CatchStopSignals();
  std::cerr << absl::StrFormat("Serving %s at http://%s/v1, with a playground at /\n",
                               cluster.model_name(), JoinHostPort(flags.host, port));
  while (sem_wait(&stop_requested) != 0) {
  }
  return absl::OkStatus();
}

}  // namespace plexus::cli
