#include "services/cli/cluster.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/backend/cpu/cpu_backend.h"
#include "services/decoder/rpc/decoder_service.h"
#include "services/encoder/encoder_service.h"
#include "services/media/media_service.h"

namespace plexus::cli {
namespace {

MediaOptions MediaOptionsFor(const Model& model, const Cluster::Options& limits,
                             std::shared_ptr<Gate> gate) {
  MediaOptions options{.fingerprint = model.fingerprint,
                       .max_seconds = limits.max_seconds,
                       .max_file_bytes = limits.max_file_bytes,
                       .gate = std::move(gate)};
  if (model.audio() != nullptr) options.audio = model.audio()->features;
  if (model.vision() != nullptr) options.image = model.vision()->image;
  return options;
}

}  // namespace

std::string JoinHostPort(const std::string& host, int port) {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

Cluster::Cluster(const GatewayOptions& gateway) : gateway_(std::make_unique<Gateway>(gateway)) {}

Cluster::~Cluster() = default;

absl::StatusOr<std::shared_ptr<grpc::Channel>> Cluster::AddStage(
    std::shared_ptr<grpc::Service> service, const Host::Options& options) {
  stages_.push_back(std::move(service));
  ASSIGN_OR_RETURN(std::unique_ptr<Host> host, Host::Start(*stages_.back(), options));
  return stage_hosts_.emplace_back(std::move(host))->Connect();
}

absl::Status Cluster::Start(const ModelFlags& flags, const Options& options) {
  const auto host = [&](const char* name, int index) -> Host::Options {
    return {name, options.grpc_port ? JoinHostPort(options.host, *options.grpc_port + index) : ""};
  };
  ASSIGN_OR_RETURN(chat_host_, Host::Start(gateway_->chat_service(), host("plexus.v1.Chat", 0)));

  ASSIGN_OR_RETURN(const NamedModel named, FindModel(flags));
  const Model& model = named.model;
  model_name_ = named.name;
  const int max_waiting = flags.decoder.max_waiting;
  media_gate_ = std::make_shared<Gate>(std::max(flags.threads / 2, 1), max_waiting);
  backend_ = std::make_unique<CpuBackend>(CpuOptions{.threads = flags.threads,
                                                     .precision = flags.options.precision,
                                                     .borrowed_cores = &media_gate_->inside()});

  Gateway::Stages stages;
  ASSIGN_OR_RETURN(auto media, MakeMediaService(MediaOptionsFor(model, options, media_gate_)));
  ASSIGN_OR_RETURN(stages.media, AddStage(media, host("plexus.v1.Media", 1)));
  ASSIGN_OR_RETURN(auto encoder, MakeEncoderService(model, *backend_,
                                                    {.max_waiting = max_waiting,
                                                     .cache_bytes = flags.encoder_cache,
                                                     .trace = options.trace}));
  ASSIGN_OR_RETURN(stages.encoder, AddStage(encoder, host("plexus.v1.Encoder", 2)));
  ASSIGN_OR_RETURN(
      auto decoder,
      MakeDecoderService(model, *backend_,
                         {.name = named.name, .limits = flags.decoder, .trace = options.trace}));
  ASSIGN_OR_RETURN(stages.decoder, AddStage(decoder, host("plexus.v1.Decoder", 3)));
  return gateway_->Connect(stages);
}

}  // namespace plexus::cli
