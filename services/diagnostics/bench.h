#pragma once

#include <vector>

#include "common/backend/backend.h"
#include "common/models/recipe/model.h"
#include "services/decoder/limits.h"

namespace plexus::diagnostics {

struct BenchOptions {
  std::vector<int> prompt_tokens = {512, 4096};
  std::vector<int> streams = {1, 8};
  int reply_tokens = 64;
  int rounds = 3;
  DecoderLimits limits;
};

// Prints the rates of prefill, decoding and the towers. Each is the median of the rounds, after one
// that is not counted.
absl::Status Bench(const Model& model, Backend& backend, const BenchOptions& options);

}  // namespace plexus::diagnostics
