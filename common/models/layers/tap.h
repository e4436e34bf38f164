#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/backend/backend.h"

namespace plexus {

// Receives named intermediates, for comparison with a reference. Called from any service's thread.
class TraceSink {
 public:
  virtual ~TraceSink() = default;

  // Adds rows of `cols` values to those already recorded under `name`.
  virtual void Append(const std::string& name, int64_t cols, std::span<const float> values) = 0;
};

// Shows an intermediate to a sink, if there is one: `tap(x, "layer.", 3)`. It then reads the
// device, so a traced step cannot be captured.
class Tap {
 public:
  // `sink` may be null.
  Tap(Backend& backend, TraceSink* sink) : backend_(&backend), sink_(sink) {}

  template <typename... Parts>
  void operator()(ConstView x, const Parts&... name) const {
    if (sink_ != nullptr) Record(x, absl::StrCat(name...));
  }

 private:
  void Record(ConstView x, const std::string& name) const;

  Backend* backend_;
  TraceSink* sink_;
};

}  // namespace plexus
