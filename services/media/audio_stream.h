#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "common/base/status.h"
#include "services/media/cancellation.h"

namespace plexus {

// The sound of a file as blocks of mono samples at one rate. Its memory use does not grow with
// the sound's length. Not thread-safe.
class AudioStream {
 public:
  // What becomes of time for which a file has no sound: before a late start, or while it was
  // paused.
  enum class Gaps { kSkipped, kSilent };

  // Detects the format from the bytes, and returns InvalidArgument unless it is one with sound
  // that we can decode. Of several tracks it takes the default, or if that is silent the next that
  // is not. `file` must outlive the stream. `cancelled` is asked before each packet.
  static absl::StatusOr<std::unique_ptr<AudioStream>> Open(std::string_view file, int sample_rate,
                                                           const IsCancelled& cancelled = {},
                                                           Gaps gaps = Gaps::kSkipped);

  virtual ~AudioStream() = default;

  // The next samples, valid until the next call, or none at the end. Returns InvalidArgument if
  // a stretch of the sound is unusable or missing, and Cancelled if so asked. An error is final.
  virtual absl::StatusOr<std::span<const float>> Next() = 0;

  // The share of the file that has been read, from 0 to 1.
  virtual double progress() const = 0;
};

}  // namespace plexus
