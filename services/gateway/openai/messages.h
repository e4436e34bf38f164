#pragma once

#include "common/base/status.h"
#include "services/gateway/core/request.h"
#include "services/gateway/openai/json_field.h"
#include "services/gateway/openai/media_data.h"

namespace plexus::gateway {

// Reads the `messages` of a chat request. No part is ever dropped: one of an unknown type fails.
absl::StatusOr<Conversation> ParseMessages(const JsonField& messages, const FetchUrl& fetch);

}  // namespace plexus::gateway
