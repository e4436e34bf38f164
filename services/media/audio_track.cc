#include "services/media/audio_track.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "services/media/id3.h"
#include "services/media/joined_files.h"
#include "services/media/wav.h"

extern "C" {
#include <libavutil/avstring.h>
#include <libavutil/crc.h>
}

namespace plexus {
namespace {

constexpr Container::Options kAudioFiles = {
    .demuxers =
        "wav,w64,aiff,au,caf,flac,wv,mp3,aac,ac3,eac3,amr,ogg,mov,matroska,asf,avi,flv,"
        "mpeg,mpegts",
    .decoders =
        "pcm_u8,pcm_s8,pcm_s16le,pcm_s16be,pcm_s24le,pcm_s24be,pcm_s32le,pcm_s32be,"
        "pcm_s64le,pcm_f32le,pcm_f32be,pcm_f64le,pcm_f64be,pcm_alaw,pcm_mulaw,pcm_bluray,"
        "pcm_dvd,adpcm_ms,adpcm_ima_wav,adpcm_ima_qt,g722,g726,gsm,gsm_ms,flac,alac,"
        "wavpack,mp2,mp3float,aac,aac_latm,ac3,eac3,amrnb,amrwb,opus,vorbis,speex,wmav1,"
        "wmav2,wmapro,wmavoice,wmalossless",
    .description =
        "audio in a known format; send WAV, MP3, M4A, AAC, FLAC, Ogg, WebM, AMR, AIFF, "
        "CAF, WMA or a common video format",
};

// These formats are bare frames, one straight after another.
constexpr char kBareFormats[] = "mp3,aac,ac3,eac3";
// No frame of MPEG audio is larger, so a larger packet starts with something else.
constexpr int kLargestMpegFrameBytes = 2881;
// Headers differ on whether the length counts the codec's delay and the last frame.
constexpr double kLengthSlackSeconds = 0.25;
// A longer step between timestamps may be another clock's.
constexpr double kLongestStepSeconds = 10;

// A frame ends in its own checksum, which makes that of the whole zero.
bool IsWholeFlacFrame(const AVPacket& packet) {
  return av_crc(av_crc_get_table(AV_CRC_16_ANSI), 0, packet.data, packet.size) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<AudioTrack>> AudioTrack::Open(std::string_view file, int track) {
  file = WithoutForeignTags(file);
  RETURN_IF_ERROR(CheckNotJoined(file));
  std::unique_ptr<AudioTrack> opened(new AudioTrack);
  ASSIGN_OR_RETURN(opened->rewritten_, RewriteUnusualWav(file));
  if (opened->rewritten_) file = *opened->rewritten_;
  ASSIGN_OR_RETURN(opened->container_, Container::Open(file, kAudioFiles));
  RETURN_IF_ERROR(opened->ChooseStream(track));
  return opened;
}

absl::Status AudioTrack::ChooseStream(int track) {
  const AVFormatContext& format = container_->format();
  std::vector<const AVStream*> sounds;
  for (const AVStream* stream : std::span(format.streams, format.nb_streams)) {
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO) sounds.push_back(stream);
  }
  tracks_ = static_cast<int>(sounds.size());
  if (track >= tracks_) return Invalid("the file has no audio track");
  std::ranges::stable_partition(sounds, [](const AVStream* stream) {
    return (stream->disposition & AV_DISPOSITION_DEFAULT) != 0;
  });
  stream_ = sounds[track];
  return absl::OkStatus();
}

absl::StatusOr<FfmpegPtr<AVCodecContext>> AudioTrack::OpenDecoder() const {
  const char* name = avcodec_get_name(stream_->codecpar->codec_id);
  const AVCodec* codec = avcodec_find_decoder(stream_->codecpar->codec_id);
  if (codec == nullptr || av_match_list(codec->name, kAudioFiles.decoders, ',') <= 0) {
    return Invalid("the audio's codec (%s) is not supported; convert it to WAV, FLAC, MP3 or Opus",
                   name);
  }
  FfmpegPtr<AVCodecContext> decoder = Own(avcodec_alloc_context3(codec));
  int result = avcodec_parameters_to_context(decoder.get(), stream_->codecpar);
  decoder->pkt_timebase = stream_->time_base;
  decoder->thread_count = 1;
  decoder->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  if (result >= 0) result = avcodec_open2(decoder.get(), codec, nullptr);
  if (result < 0) {
    return Invalid("the header of the %s audio is damaged (%s)", name, FfmpegError(result));
  }
  return decoder;
}

absl::StatusOr<bool> AudioTrack::Read(AVPacket& packet) {
  av_packet_unref(&packet);
  AVFormatContext& format = container_->format();
  const int result = av_read_frame(&format, &packet);
  if (container_->skipped_damage()) return Damaged("part of the file cannot be read");
  if (result < 0) {
    if (result != AVERROR_EOF && format.pb->eof_reached == 0) return Damaged(FfmpegError(result));
    RETURN_IF_ERROR(CheckComplete());
    return false;
  }
  if (packet.stream_index != stream_->index) {
    if (format.streams[packet.stream_index]->codecpar->codec_type == AVMEDIA_TYPE_AUDIO) {
      is_succeeded_ |= other_tracks_.insert(packet.stream_index).second;
    }
    av_packet_unref(&packet);
    return true;
  }
  is_succeeded_ = false;
  RETURN_IF_ERROR(CheckNothingSkipped(packet));
  if (FormatIsOneOf("flac") && packet.pos + packet.size == std::ssize(container_->file())) {
    ends_on_purpose_ = IsWholeFlacFrame(packet);
  }
  if (FormatIsOneOf("mp3")) {
    const size_t tags = LeadingTagBytes(
        {reinterpret_cast<const char*>(packet.data), static_cast<size_t>(packet.size)});
    packet.data += tags;
    packet.size -= static_cast<int>(tags);
    if (packet.size > kLargestMpegFrameBytes) packet.flags |= AV_PKT_FLAG_CORRUPT;
  }
  return true;
}

absl::Status AudioTrack::CheckNothingSkipped(const AVPacket& packet) {
  if (FormatIsOneOf(kBareFormats) && packet.pos >= 0) {
    if (end_offset_ && packet.pos > *end_offset_ && packet.pos < std::ssize(container_->file())) {
      const std::string_view skipped =
          container_->file().substr(*end_offset_, packet.pos - *end_offset_);
      if (LeadingTagBytes(skipped) < skipped.size()) {
        return Damaged(absl::StrFormat("%d bytes are not audio", skipped.size()));
      }
    }
    end_offset_ = packet.pos + packet.size;
  }
  if (packet.pts == AV_NOPTS_VALUE) return absl::OkStatus();

  const double unit = av_q2d(stream_->time_base);
  const double start = static_cast<double>(packet.pts) * unit;
  const double duration = static_cast<double>(packet.duration) * unit;
  // FLAC's timestamps count samples, so a gap is a loss. In other formats it is a pause.
  if (end_seconds_ && FormatIsOneOf("flac") && start - *end_seconds_ > unit) {
    return Damaged(absl::StrFormat("%.2f s are missing", start - *end_seconds_));
  }
  end_seconds_ = start + duration;
  return absl::OkStatus();
}

absl::Status AudioTrack::CheckComplete() const {
  const AVFormatContext& format = container_->format();
  if (is_succeeded_ && FormatIsOneOf("mpegts,mpeg,flv")) {
    return Invalid("the sound goes on in another track, as in joined files; send them apart");
  }
  std::optional<double> expected = declared_seconds();
  // Matroska states only the length of its longest track, and a video may outlast its sound.
  if (FormatIsOneOf("matroska") &&
      format.duration_estimation_method == AVFMT_DURATION_FROM_STREAM &&
      (format.nb_streams == 1 || container_->ended_early())) {
    expected = static_cast<double>(format.duration) / AV_TIME_BASE;
  }
  const double found = end_seconds_.value_or(0);
  if (expected && !ends_on_purpose_ && *expected - found > kLengthSlackSeconds) {
    return Invalid(
        "the file is damaged or cut short: its header declares %.2f s of audio, but only %.2f s "
        "can be read",
        *expected, found);
  }
  return absl::OkStatus();
}

std::optional<double> AudioTrack::declared_seconds() const {
  if (!FormatIsOneOf("mov,mp3,flac,ogg,caf,wv") || stream_->duration <= 0 ||
      container_->format().duration_estimation_method != AVFMT_DURATION_FROM_STREAM) {
    return std::nullopt;
  }
  return static_cast<double>(stream_->duration) * av_q2d(stream_->time_base);
}

bool AudioTrack::LastsOver(double seconds, const IsCancelled& stop) {
  const double stated = static_cast<double>(container_->format().duration) / AV_TIME_BASE;
  if (stated > 0 && stated <= seconds) return false;
  const FfmpegPtr<AVPacket> packet = Own(av_packet_alloc());
  for (double sum = 0; sum <= seconds + kLengthSlackSeconds;) {
    const std::optional<double> before = end_seconds_;
    if (stop() || !Read(*packet).value_or(false)) return false;
    const double step = before ? end_seconds_.value_or(*before) - *before : 0;
    if (std::abs(step) < kLongestStepSeconds) sum += step;
  }
  return true;
}

std::optional<double> AudioTrack::SecondsOf(const AVPacket& packet) const {
  const int64_t origin = container_->format().start_time;
  if (packet.pts == AV_NOPTS_VALUE || origin == AV_NOPTS_VALUE) return std::nullopt;
  return static_cast<double>(packet.pts) * av_q2d(stream_->time_base) -
         static_cast<double>(origin) / AV_TIME_BASE;
}

absl::Status AudioTrack::Damaged(std::string_view cause) const {
  return Invalid("the audio is damaged near %.1f s (%s); export or record it again",
                 std::max(0.0, end_seconds_.value_or(0)), cause);
}

bool AudioTrack::FormatIsOneOf(const char* names) const {
  return av_match_list(container_->format().iformat->name, names, ',') > 0;
}

}  // namespace plexus
