#include "services/cli/stages.h"

#include <algorithm>
#include <utility>

#include "common/backend/cpu/cpu_backend.h"
#include "services/decoder/rpc/decoder_service.h"
#include "services/encoder/encoder_service.h"
#include "services/media/media_service.h"

namespace plexus::cli {

absl::StatusOr<std::unique_ptr<StageFactory>> StageFactory::Open(const ModelFlags& flags,
                                                                 const Options& options) {
  ASSIGN_OR_RETURN(NamedModel named, FindModel(flags));
  return std::unique_ptr<StageFactory>(new StageFactory(flags, options, std::move(named)));
}

StageFactory::StageFactory(ModelFlags flags, const Options& options, NamedModel named)
    : flags_(std::move(flags)),
      trace_(options.trace),
      named_(std::move(named)),
      media_gate_(std::make_shared<Gate>(
          options.shares_cores ? std::max(flags_.threads / 2, 1) : flags_.threads,
          flags_.decoder.max_waiting)) {}

StageFactory::~StageFactory() = default;

Backend& StageFactory::backend() {
  if (!backend_) {
    backend_ = std::make_unique<CpuBackend>(CpuOptions{.threads = flags_.threads,
                                                       .precision = flags_.options.precision,
                                                       .borrowed_cores = &media_gate_->inside()});
  }
  return *backend_;
}

absl::StatusOr<std::unique_ptr<Stage>> StageFactory::Make(StageKind kind, bool warm_up) {
  const Model& model = named_.model;
  if (kind == StageKind::kDecoder) {
    return MakeDecoderService(
        model, backend(),
        {.name = named_.name, .limits = flags_.decoder, .warm_up = warm_up, .trace = trace_});
  }
  if (kind == StageKind::kEncoder) {
    return MakeEncoderService(model, backend(),
                              {.max_waiting = flags_.decoder.max_waiting,
                               .cache_bytes = flags_.encoder_cache,
                               .warm_up = warm_up,
                               .trace = trace_});
  }
  MediaOptions options{.fingerprint = model.fingerprint,
                       .max_seconds = flags_.max_duration,
                       .max_file_bytes = flags_.max_upload,
                       .gate = media_gate_};
  if (model.audio() != nullptr) options.audio = model.audio()->features;
  if (model.vision() != nullptr) options.image = model.vision()->image;
  return MakeMediaService(std::move(options));
}

}  // namespace plexus::cli
