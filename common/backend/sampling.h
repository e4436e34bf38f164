// What Backend::Sample takes.
#pragma once

#include <cstdint>

#include "common/backend/sample_settings.h"
#include "common/tensor/view.h"

namespace plexus {

// Each has a row for each row of logits. The last two may be empty if no settings use them.
struct SampleInputs {
  View<const SampleSettings> settings;
  View<const LogitChange> changes;  // At most one for a token.
  View<const uint32_t> masks;       // Bit id % 32 of word id / 32 is set if the token is allowed.

  // For back ends whose memory is the host's.
  bool Allows(int64_t row, TokenId id) const {
    return !settings.row(row)->masked || (masks.row(row)[id / 32] >> id % 32 & 1) != 0;
  }
};

}  // namespace plexus
