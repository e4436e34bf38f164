#include "services/gateway/openai/cors.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace plexus::gateway {

http::Headers CorsHeaders(std::span<const std::string> origins, const http::Request& request) {
  if (origins.empty()) return {};
  http::Headers headers = {{"Vary", "Origin"}};
  const std::string_view origin = request.Header("origin");
  const auto allowed = std::ranges::find_if(origins, [&](std::string_view each) {
    return each == "*" || absl::EqualsIgnoreCase(absl::StripSuffix(each, "/"), origin);
  });
  if (origin.empty() || allowed == origins.end()) return headers;
  headers.emplace_back("Access-Control-Allow-Origin", *allowed == "*" ? "*" : origin);
  headers.emplace_back("Access-Control-Expose-Headers", "Retry-After, X-Request-Id");
  if (request.method == "OPTIONS") {
    // OpenAI's packages send headers of their own, and "*" leaves out the first of these.
    headers.emplace_back("Access-Control-Allow-Headers", "Authorization, *");
    headers.emplace_back("Access-Control-Allow-Methods", "GET, POST");
    headers.emplace_back("Access-Control-Max-Age", "600");
  }
  return headers;
}

}  // namespace plexus::gateway
