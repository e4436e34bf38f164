#pragma once

#include "common/models/layers/weights.h"

namespace plexus::gemma4 {

// Adds to `linear` the bounds on inputs and outputs that Gemma 4's towers store beside a weight.
// `module` is the parent of "linear.weight".
Linear WithBounds(const Weights& module, Linear linear);

}  // namespace plexus::gemma4
