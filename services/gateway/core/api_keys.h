#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/digest.h"
#include "common/base/status.h"

namespace plexus::gateway {

// Compares digests, so that the time that a check takes says nothing of a key.
class ApiKeys {
 public:
  // With none, everyone is let in.
  explicit ApiKeys(std::span<const std::string> keys);

  // Takes the value of an Authorization header. Returns Unauthenticated unless it bears a key.
  absl::Status Check(std::string_view authorization) const;

 private:
  std::vector<Digest> digests_;
};

}  // namespace plexus::gateway
