#include "services/media/audio_stream.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "services/media/audio_track.h"
#include "services/media/downmix.h"
#include "services/media/resampler.h"

namespace plexus {
namespace {

// Two frames of AAC at 8 kHz. Sound that goes on for longer past its declared end is not padding.
constexpr double kMostPaddingSeconds = 0.256;
// A header that declares more is not believed.
constexpr double kLongestDeclaredSeconds = 1e7;

bool IsLossy(const AVCodecContext& decoder) {
  const AVCodecDescriptor* codec = avcodec_descriptor_get(decoder.codec_id);
  return codec != nullptr && (codec->props & AV_CODEC_PROP_LOSSLESS) == 0;
}

class DecodedStream : public AudioStream {
 public:
  DecodedStream(std::unique_ptr<AudioTrack> track, FfmpegPtr<AVCodecContext> decoder,
                int sample_rate, IsCancelled cancelled)
      : track_(std::move(track)),
        decoder_(std::move(decoder)),
        cancelled_(std::move(cancelled)),
        most_padding_(std::llround(kMostPaddingSeconds * sample_rate)),
        resampler_(sample_rate) {
    const std::optional<double> seconds = track_->declared_seconds();
    if (seconds && *seconds < kLongestDeclaredSeconds && IsLossy(*decoder_)) {
      declared_samples_ = std::llround(*seconds * sample_rate);
    }
  }

  absl::StatusOr<std::span<const float>> Next() override {
    samples_.erase(samples_.begin(), samples_.begin() + lent_);
    passed_ += lent_;
    while ((lent_ = CountReady()) == 0 && !finished_) {
      if (cancelled_ && cancelled_()) return absl::CancelledError("the request was cancelled");
      RETURN_IF_ERROR(DecodePacket());
    }
    return std::span<const float>(samples_).first(lent_);
  }

  double progress() const override { return finished_ ? 1 : track_->progress(); }

 private:
  // A lossy codec fills up its last frame. Samples past the declared length are held back, and
  // given out only if they turn out to be too many for that.
  int64_t CountReady() {
    const int64_t held = std::ssize(samples_);
    if (declared_samples_ && passed_ + held > *declared_samples_ + most_padding_) {
      declared_samples_.reset();
    }
    return declared_samples_ ? std::min(held, *declared_samples_ - passed_) : held;
  }

  absl::Status DecodePacket() {
    ASSIGN_OR_RETURN(const bool more, track_->Read(*packet_));
    if (!more) {
      finished_ = true;
      RETURN_IF_ERROR(Decode(nullptr));
      return resampler_.Flush(samples_);
    }
    if (packet_->size == 0) return absl::OkStatus();
    RETURN_IF_ERROR(damage_unless_last_);
    if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0) {
      damage_unless_last_ = track_->Damaged("a packet is corrupt");
    }
    return Decode(packet_.get());
  }

  // A null packet asks the decoder for whatever it still holds.
  absl::Status Decode(const AVPacket* packet) {
    int result = avcodec_send_packet(decoder_.get(), packet);
    while (result >= 0 && (result = avcodec_receive_frame(decoder_.get(), frame_.get())) >= 0) {
      RETURN_IF_ERROR(Downmix(*frame_, mono_));
      RETURN_IF_ERROR(resampler_.Push(mono_, frame_->sample_rate, samples_));
    }
    if (result != AVERROR(EAGAIN) && result != AVERROR_EOF) {
      damage_unless_last_ = track_->Damaged("a packet cannot be decoded");
    }
    return absl::OkStatus();
  }

  const std::unique_ptr<AudioTrack> track_;
  const FfmpegPtr<AVCodecContext> decoder_;
  const IsCancelled cancelled_;
  const int64_t most_padding_;
  const FfmpegPtr<AVPacket> packet_ = Own(av_packet_alloc());
  const FfmpegPtr<AVFrame> frame_ = Own(av_frame_alloc());
  Resampler resampler_;
  std::vector<float> mono_;

  // Sound files often end in a tag, or in part of a packet if they were recorded from a stream.
  absl::Status damage_unless_last_;
  bool finished_ = false;
  std::optional<int64_t> declared_samples_;

  // The output from sample `passed_` on. The caller has the first `lent_` of these.
  std::vector<float> samples_;
  int64_t passed_ = 0;
  int64_t lent_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<AudioStream>> AudioStream::Open(std::string_view file,
                                                               int sample_rate,
                                                               IsCancelled cancelled) {
  ASSIGN_OR_RETURN(std::unique_ptr<AudioTrack> track, AudioTrack::Open(file));
  ASSIGN_OR_RETURN(FfmpegPtr<AVCodecContext> decoder, track->OpenDecoder());
  return std::make_unique<DecodedStream>(std::move(track), std::move(decoder), sample_rate,
                                         std::move(cancelled));
}

}  // namespace plexus
