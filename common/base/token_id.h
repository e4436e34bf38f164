#pragma once

#include <cstdint>

namespace plexus {

// An index into a model's vocabulary.
using TokenId = int32_t;

}  // namespace plexus
