// Lets the pages of other sites call the API.
#pragma once

#include <span>
#include <string>

#include "services/gateway/http/handler.h"

namespace plexus::gateway {

// The headers that any response to `request` needs. An origin of "*" stands for all.
http::Headers CorsHeaders(std::span<const std::string> origins, const http::Request& request);

}  // namespace plexus::gateway
