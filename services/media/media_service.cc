#include "services/media/media_service.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "common/base/spool.h"
#include "common/rpc/messages.h"
#include "common/telemetry/stage_metrics.h"
#include "plexus/v1/media.grpc.pb.h"
#include "services/media/audio_features.h"
#include "services/media/audio_track.h"
#include "services/media/image.h"
#include "services/media/resize.h"
#include "services/media/splitter.h"

namespace plexus {
namespace {

using SplitStream = grpc::ServerReaderWriter<v1::SplitResponse, v1::SplitRequest>;

void Fill(const AudioFeatures& clip, v1::ExtractResponse& response) {
  *response.mutable_features() =
      MakeFloatTensor(clip.values, {clip.frames, std::ssize(clip.values) / clip.frames});
  response.set_rows(static_cast<int32_t>(clip.rows));
}

class MediaService final : public Stage, public v1::Media::Service {
 public:
  MediaService(MediaOptions options, std::optional<LogMel> log_mel)
      : Stage({"media", std::move(options.fingerprint)}),
        log_mel_(std::move(log_mel)),
        image_(options.image),
        max_seconds_(options.max_seconds),
        max_file_bytes_(options.max_file_bytes),
        gate_(std::move(options.gate)) {}

  grpc::Service& service() override { return *this; }

  grpc::Status Extract(grpc::ServerContext* context, const v1::ExtractRequest* request,
                       v1::ExtractResponse* response) override {
    OpenCall call(*this, "Extract", *context);
    return End(call, Handle(*request, [context] { return context->IsCancelled(); }, *response));
  }

  grpc::Status Split(grpc::ServerContext* context, SplitStream* stream) override {
    OpenCall call(*this, "Split", *context);
    return End(call, Handle(*stream, [context] { return context->IsCancelled(); }));
  }

 private:
  grpc::Status End(OpenCall& call, const absl::Status& status) const {
    outcomes_.Count(status);
    call.End(status);
    return ToGrpc(status);
  }

  absl::StatusOr<Gate::Pass> Wait(const IsCancelled& cancelled, bool returns = false) const {
    const auto waiting = queue_metrics_.waiting.Hold();
    return gate_->Enter(cancelled, returns);
  }

  absl::Status Handle(SplitStream& call, const IsCancelled& cancelled) const {
    v1::SplitRequest request;
    if (!call.Read(&request)) return absl::CancelledError("the call ended without a message");
    RETURN_IF_ERROR(CheckFingerprint(request.fingerprint(), identity().fingerprint));
    if (!log_mel_) return Invalid("this model does not take audio");
    const double seconds = request.max_seconds();
    if (!(seconds >= 1)) return Invalid("max_seconds is %g, but must be 1 or more", seconds);
    Spool file;
    do {
      RETURN_IF_ERROR(file.Append(request.data()));
      if (std::cmp_greater(file.size(), max_file_bytes_)) {
        return Invalid("the file is over the limit of %d bytes", max_file_bytes_);
      }
    } while (call.Read(&request));
    RETURN_IF_ERROR(CheckWanted(cancelled));

    const AudioFeatureSpec& spec = log_mel_->spec();
    const Splitter::Options options{.sample_rate = spec.sample_rate,
                                    .max_samples = static_cast<int64_t>(std::min<double>(
                                        seconds * spec.sample_rate, spec.max_samples)),
                                    .speech_only = true};
    const auto backlog = queue_metrics_.backlog.Hold(file.size());
    return SplitFile(file, options, *log_mel_, cancelled, call);
  }

  absl::Status TooLong() const {
    return Invalid("the recording is over the limit of %g s", max_seconds_);
  }

  // Spares the caller hours of transcription that would end in a refusal.
  absl::Status CheckLength(const Spool& file, std::string_view bytes,
                           const IsCancelled& cancelled) const {
    constexpr int kPacketsKept = 256;
    const auto running = queue_metrics_.running.Hold();
    ASSIGN_OR_RETURN(const auto track, AudioTrack::Open(bytes));
    int64_t packets = 0;
    const bool too_long = track->LastsOver(max_seconds_, [&] {
      if (++packets % kPacketsKept == 0) file.Unload();
      return cancelled();
    });
    return too_long ? TooLong() : absl::OkStatus();
  }

  // The place at the gate is given up after each piece, since its reader may be slow.
  absl::Status SplitFile(Spool& file, const Splitter::Options& options, const LogMel& log_mel,
                         const IsCancelled& cancelled, SplitStream& call) const {
    ASSIGN_OR_RETURN(const std::string_view bytes, file.View());
    ASSIGN_OR_RETURN(Gate::Pass pass, Wait(cancelled));
    RETURN_IF_ERROR(CheckLength(file, bytes, cancelled));
    ASSIGN_OR_RETURN(const auto stream, AudioStream::Open(bytes, options.sample_rate, cancelled,
                                                          AudioStream::Gaps::kSilent));
    Splitter splitter(*stream, options);
    const auto seconds = [&](int64_t samples) {
      return static_cast<double>(samples) / options.sample_rate;
    };
    while (true) {
      v1::SplitResponse response;
      {
        const auto running = queue_metrics_.running.Hold();
        ASSIGN_OR_RETURN(const Splitter::Piece piece, splitter.Next());
        file.Unload();
        if (seconds(splitter.position()) > max_seconds_) return TooLong();
        if (!piece.samples.empty()) {
          ASSIGN_OR_RETURN(const AudioFeatures clip, ClipFeatures(piece.samples, log_mel));
          Fill(clip, *response.mutable_clip());
          response.set_start_seconds(seconds(piece.start));
        }
      }
      pass.reset();
      if (splitter.done() && splitter.position() == 0)
        return Invalid("the audio is empty: it has no samples");
      response.set_end_seconds(seconds(splitter.position()));
      response.set_progress(stream->progress());
      if (!call.Write(response)) return absl::CancelledError("the call was cancelled");
      if (splitter.done()) return absl::OkStatus();
      ASSIGN_OR_RETURN(pass, Wait(cancelled, /*returns=*/true));
    }
  }

  absl::Status Handle(const v1::ExtractRequest& request, const IsCancelled& cancelled,
                      v1::ExtractResponse& response) {
    RETURN_IF_ERROR(CheckFingerprint(request.fingerprint(), identity().fingerprint));
    const auto backlog = queue_metrics_.backlog.Hold(request.file().size());
    ASSIGN_OR_RETURN(const Gate::Pass pass, Wait(cancelled));
    const auto running = queue_metrics_.running.Hold();
    switch (request.modality()) {
      case v1::MODALITY_AUDIO:
        return ExtractAudio(request, cancelled, response);
      case v1::MODALITY_IMAGE:
        return ExtractImage(request.file(), request.image_budget(), cancelled, response);
      default:
        return Invalid("modality is %d, but must be MODALITY_AUDIO or MODALITY_IMAGE",
                       request.modality());
    }
  }

  absl::Status ExtractAudio(const v1::ExtractRequest& request, const IsCancelled& cancelled,
                            v1::ExtractResponse& response) const {
    if (!log_mel_) return Invalid("this model does not take audio");
    ASSIGN_OR_RETURN(const std::vector<AudioFeatures> clips,
                     ExtractClips(request.file(), *log_mel_, request.max_rows(), cancelled));
    for (const AudioFeatures& clip : clips) {
      Fill(clip, response.has_features() ? *response.add_further_clips() : response);
    }
    return absl::OkStatus();
  }

  absl::Status ExtractImage(std::string_view file, int budget, const IsCancelled& cancelled,
                            v1::ExtractResponse& response) {
    if (!image_) return Invalid("this model does not take images");
    if (budget != 0 && std::ranges::count(ImageSpec::kBudgets, budget) == 0) {
      return Invalid("image_budget is %d, but must be 0 or one of %s", budget,
                     absl::StrJoin(ImageSpec::kBudgets, ", "));
    }

    ASSIGN_OR_RETURN(Picture picture, DecodeImage(file, cancelled));
    const ImageSize size =
        image_->SizeFor(picture.size, budget != 0 ? budget : image_->default_budget);
    ASSIGN_OR_RETURN(picture, Resize(std::move(picture), size, image_->filter, cancelled));
    *response.mutable_features() =
        MakePixelTensor(picture.rgb, picture.size.height, picture.size.width);
    response.set_rows(static_cast<int32_t>(image_->RowCount(picture.size)));
    return absl::OkStatus();
  }

  const std::optional<LogMel> log_mel_;
  const std::optional<ImageSpec> image_;
  const double max_seconds_;
  const int64_t max_file_bytes_;
  const std::shared_ptr<Gate> gate_;
  const QueueMetrics queue_metrics_{"media", "bytes"};
  const Outcomes outcomes_{"media"};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stage>> MakeMediaService(MediaOptions options) {
  std::optional<LogMel> log_mel;
  if (options.audio) {
    ASSIGN_OR_RETURN(log_mel, LogMel::Create(*options.audio));
  }
  if (const auto& image = options.image) {
    const ImageSize size =
        image->fixed_size.value_or(ImageSize{image->row_pixels, image->row_pixels});
    if (image->row_pixels < 1 || std::min(size.width, size.height) < image->row_pixels) {
      return Invalid("images of %d x %d pixels cannot be cut into squares of %d", size.width,
                     size.height, image->row_pixels);
    }
  }
  return std::make_unique<MediaService>(std::move(options), std::move(log_mel));
}

}  // namespace plexus
