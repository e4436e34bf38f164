#include "services/media/audio_stream.h"

#include <algorithm>
#include <array>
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
// A shorter step in the timestamps is jitter, and a longer one another clock.
constexpr double kShortestGapSeconds = 0.25;
constexpr double kLongestGapSeconds = 3600;
constexpr int kMostTracksTried = 8;
constexpr float kFaintestSample = 1e-3;

bool IsLossy(const AVCodecContext& decoder) {
  const AVCodecDescriptor* codec = avcodec_descriptor_get(decoder.codec_id);
  return codec != nullptr && (codec->props & AV_CODEC_PROP_LOSSLESS) == 0;
}

bool IsAmr(const AVCodecContext& decoder) {
  return decoder.codec_id == AV_CODEC_ID_AMR_NB || decoder.codec_id == AV_CODEC_ID_AMR_WB;
}

int AmrKind(const AVPacket& packet) { return packet.data[0] >> 3 & 15; }

// Of the packet's first frame, by 3GPP TS 26.101 and 26.201.
int AmrFrameBytes(const AVCodecContext& decoder, const AVPacket& packet) {
  constexpr std::array<int, 16> kNarrow = {12, 13, 15, 17, 19, 20, 26, 31, 5};
  constexpr std::array<int, 16> kWide = {17, 23, 32, 36, 40, 46, 50, 58, 60, 5};
  return 1 + (decoder.codec_id == AV_CODEC_ID_AMR_NB ? kNarrow : kWide)[AmrKind(packet)];
}

// Phones send no speech while nobody speaks, and FFmpeg refuses the frames that say so.
bool IsAmrPause(const AVCodecContext& decoder, const AVPacket& packet) {
  const int kind = AmrKind(packet);
  return (decoder.codec_id == AV_CODEC_ID_AMR_NB && (kind == 8 || kind == 15)) ||
         (decoder.codec_id == AV_CODEC_ID_AMR_WB && (kind == 9 || kind >= 14));
}

class DecodedStream : public AudioStream {
 public:
  DecodedStream(std::unique_ptr<AudioTrack> track, FfmpegPtr<AVCodecContext> decoder,
                int sample_rate, IsCancelled cancelled, Gaps gaps)
      : track_(std::move(track)),
        decoder_(std::move(decoder)),
        cancelled_(std::move(cancelled)),
        gaps_(gaps),
        most_padding_(std::llround(kMostPaddingSeconds * sample_rate)),
        resampler_(sample_rate),
        rate_(sample_rate) {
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
      RETURN_IF_ERROR(gap_seconds_ > 0 ? FillGap() : ReadPacket());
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

  absl::Status ReadPacket() {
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
    if (const std::optional<double> due = track_->SecondsOf(*packet_)) {
      const double gap = *due - std::exchange(clock_, *due);
      if (gaps_ == Gaps::kSilent && gap > kShortestGapSeconds && gap < kLongestGapSeconds) {
        gap_seconds_ = gap;
        declared_samples_.reset();
        return absl::OkStatus();
      }
    }
    return DecodePacket();
  }

  // A second at a time, and then the packet that came after the gap.
  absl::Status FillGap() {
    const double seconds = std::min(gap_seconds_, 1.0);
    gap_seconds_ -= seconds;
    mono_.assign(std::llround(seconds * rate_), 0);
    RETURN_IF_ERROR(resampler_.Push(mono_, rate_, samples_));
    return gap_seconds_ > 0 ? absl::OkStatus() : DecodePacket();
  }

  absl::Status PushMono(int rate) {
    rate_ = rate;
    RETURN_IF_ERROR(resampler_.Push(mono_, rate, samples_));
    clock_ += static_cast<double>(mono_.size()) / rate;
    return absl::OkStatus();
  }

  // In 3GP, speech and pauses may share a packet.
  absl::Status DecodePacket() {
    if (!IsAmr(*decoder_) || decoder_->ch_layout.nb_channels > 1) return Decode(packet_.get());
    for (int rest = packet_->size; rest > 0; packet_->data += packet_->size) {
      packet_->size = std::min(rest, AmrFrameBytes(*decoder_, *packet_));
      rest -= packet_->size;
      RETURN_IF_ERROR(Decode(packet_.get()));
    }
    return absl::OkStatus();
  }

  // A null packet asks the decoder for whatever it still holds.
  absl::Status Decode(const AVPacket* packet) {
    if (packet != nullptr && IsAmrPause(*decoder_, *packet)) {
      const int rate = decoder_->codec_id == AV_CODEC_ID_AMR_NB ? 8000 : 16000;
      mono_.assign(rate / 50, 0);
      return PushMono(rate);
    }
    int result = avcodec_send_packet(decoder_.get(), packet);
    while (result >= 0 && (result = avcodec_receive_frame(decoder_.get(), frame_.get())) >= 0) {
      if (frame_->decode_error_flags != 0 || (frame_->flags & AV_FRAME_FLAG_CORRUPT) != 0) {
        damage_unless_last_ = track_->Damaged("a frame is corrupt");
      }
      RETURN_IF_ERROR(Downmix(*frame_, mono_));
      RETURN_IF_ERROR(PushMono(frame_->sample_rate));
    }
    if (result != AVERROR(EAGAIN) && result != AVERROR_EOF) {
      damage_unless_last_ = track_->Damaged("a packet cannot be decoded");
    }
    return absl::OkStatus();
  }

  const std::unique_ptr<AudioTrack> track_;
  const FfmpegPtr<AVCodecContext> decoder_;
  const IsCancelled cancelled_;
  const Gaps gaps_;
  const int64_t most_padding_;
  const FfmpegPtr<AVPacket> packet_ = Own(av_packet_alloc());
  const FfmpegPtr<AVFrame> frame_ = Own(av_frame_alloc());
  Resampler resampler_;
  std::vector<float> mono_;
  int rate_;  // Of the last frame.

  // Where the sound so far ends by the file's timestamps, and the silence still owed after it.
  double clock_ = 0;
  double gap_seconds_ = 0;

  // Sound files often end in a tag, or in part of a packet if they were recorded from a stream.
  absl::Status damage_unless_last_;
  bool finished_ = false;
  std::optional<int64_t> declared_samples_;

  // The output from sample `passed_` on. The caller has the first `lent_` of these.
  std::vector<float> samples_;
  int64_t passed_ = 0;
  int64_t lent_ = 0;
};

// Reads as far as the first sound. Damage counts as sound, so that whoever goes on reports it.
bool IsSilent(AudioStream& stream) {
  const auto is_heard = [](float sample) { return std::abs(sample) > kFaintestSample; };
  while (true) {
    const absl::StatusOr<std::span<const float>> block = stream.Next();
    if (!block.ok() || std::ranges::any_of(*block, is_heard)) return false;
    if (block->empty()) return true;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<AudioStream>> AudioStream::Open(std::string_view file,
                                                               int sample_rate,
                                                               const IsCancelled& cancelled,
                                                               Gaps gaps) {
  int tracks = 0;
  const auto open = [&](int index, Gaps fill) -> absl::StatusOr<std::unique_ptr<AudioStream>> {
    ASSIGN_OR_RETURN(std::unique_ptr<AudioTrack> track, AudioTrack::Open(file, index));
    tracks = track->tracks();
    ASSIGN_OR_RETURN(FfmpegPtr<AVCodecContext> decoder, track->OpenDecoder());
    return std::make_unique<DecodedStream>(std::move(track), std::move(decoder), sample_rate,
                                           cancelled, fill);
  };
  auto first = open(0, gaps);
  // Screen recorders write a track for the system's sound, often silent, before the microphone's.
  for (int index = 0; tracks > 1 && index < std::min(tracks, kMostTracksTried); ++index) {
    const auto trial = open(index, Gaps::kSkipped);
    if (trial.ok() && !IsSilent(**trial)) return open(index, gaps);
  }
  return first;
}

}  // namespace plexus
