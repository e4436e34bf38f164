#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "services/media/audio_stream.h"
#include "services/media/loudness.h"
#include "services/media/pauses.h"

namespace plexus {

// Cuts a sound into pieces at its pauses, and holds little more than one piece at a time.
class Splitter {
 public:
  struct Options {
    int sample_rate = 16000;
    int64_t max_samples = 0;  // In a piece; at least a second's.
    // Whether to leave out long pauses, silence and steady noise. Otherwise the pieces are few, and
    // join to the whole sound.
    bool speech_only = false;
  };

  struct Piece {
    int64_t start = 0;  // In samples.
    std::vector<float> samples;
  };

  // `stream` must outlive the splitter.
  Splitter(AudioStream& stream, const Options& options);

  // Goes on by up to one piece. What it returns has no samples if that stretch is left out. Errors
  // are the stream's.
  absl::StatusOr<Piece> Next();

  bool done() const { return ended_ && samples_.empty(); }

  // The samples that it has gone past.
  int64_t position() const { return position_; }

 private:
  absl::Status Fill();
  // Removes frames from the front, or everything if there are no more than that.
  Piece Take(int64_t frames);
  // Each gives the frames of the next piece.
  int64_t FindEnd(std::span<const float> levels, std::span<const Pause> pauses) const;
  int64_t FindCut(std::span<const float> levels, std::span<const Pause> pauses) const;

  AudioStream& stream_;
  const Options options_;
  LoudnessMeter meter_;
  const int64_t max_frames_;
  bool ended_ = false;
  int64_t position_ = 0;
  std::vector<float> samples_;
  std::vector<float> powers_;
  std::vector<float> earlier_powers_;  // Of the frames just before those.
};

}  // namespace plexus
