#pragma once

#include <string>

#include "common/base/status.h"
#include "services/gateway/transcription/transcript.h"

namespace plexus::gateway {

// The English name of a language that is given by its code or its name, in lower case.
std::string LanguageName(const std::string& language);

// The text that goes before each piece of a recording. Errors name the field.
absl::StatusOr<std::string> Instruction(const TranscriptionOptions& options,
                                        const TranscriptionRequest& request);

}  // namespace plexus::gateway
