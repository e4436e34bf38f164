#include "services/gateway/core/api_keys.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace plexus::gateway {
namespace {

Digest DigestOf(std::string_view key) { return Hasher().Add(key).Finish(); }

}  // namespace

ApiKeys::ApiKeys(std::span<const std::string> keys) : digests_(keys.size()) {
  std::ranges::transform(keys, digests_.begin(), DigestOf);
}

absl::Status ApiKeys::Check(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (digests_.empty()) return absl::OkStatus();
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "this server needs an API key, as `Authorization: Bearer KEY`");
  }
  const Digest given = DigestOf(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  if (std::ranges::count(digests_, given) > 0) return absl::OkStatus();
  return absl::UnauthenticatedError("the API key is not one of this server's");
}

}  // namespace plexus::gateway
