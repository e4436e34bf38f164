#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "services/media/cancellation.h"
#include "services/media/container.h"
#include "services/media/ffmpeg.h"

namespace plexus {

// The packets of a file's sound track. FFmpeg plays on past damage, which would lose words
// unnoticed, so this class checks that no stretch is missing. Not thread-safe.
class AudioTrack {
 public:
  // Track 0 is the file's default sound track, or else its first. `file` must outlive the track.
  static absl::StatusOr<std::unique_ptr<AudioTrack>> Open(std::string_view file, int track = 0);

  int tracks() const { return tracks_; }

  // A decoder for the packets, if the codec is one of those allowed.
  absl::StatusOr<FfmpegPtr<AVCodecContext>> OpenDecoder() const;

  // Replaces `packet` with the next one, and returns false if there is none. Leaves it empty if
  // the file's next packet is another track's, so that no call takes long.
  absl::StatusOr<bool> Read(AVPacket& packet);

  // The length that the file's header states, where that is a count and not an estimate.
  std::optional<double> declared_seconds() const;

  // Whether the packets add up to more than `seconds`, which is far quicker to learn than by
  // decoding. Uses the track up. Says no where a header does, at damage, and once `stop` says so.
  bool LastsOver(double seconds, const IsCancelled& stop);

  // How long after the start of the file, video included, a packet is due.
  std::optional<double> SecondsOf(const AVPacket& packet) const;

  double progress() const { return container_->progress(); }

  // An error about damage at the last packet read.
  absl::Status Damaged(std::string_view cause) const;

 private:
  AudioTrack() = default;

  absl::Status ChooseStream(int track);
  absl::Status CheckNothingSkipped(const AVPacket& packet);
  absl::Status CheckComplete() const;
  bool FormatIsOneOf(const char* names) const;

  // What the container reads in place of the file, if that needed rewriting.
  std::optional<std::string> rewritten_;
  std::unique_ptr<Container> container_;
  const AVStream* stream_ = nullptr;
  int tracks_ = 0;
  // The other sound tracks met so far, and whether one began after this one's last packet.
  std::set<int> other_tracks_;
  bool is_succeeded_ = false;
  // Tools that split a FLAC file cut between frames, and leave each part the length of the whole.
  bool ends_on_purpose_ = false;
  // Where the last packet ended.
  std::optional<double> end_seconds_;
  std::optional<int64_t> end_offset_;
};

}  // namespace plexus
