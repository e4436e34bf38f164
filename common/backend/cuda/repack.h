#pragma once

#include <cstddef>

#include "common/tensor/dtype.h"

namespace plexus::cuda {

// Rewrites one row of `cols` values from a file's layout to that of kernels/matrix.h. `out` must be
// zeroed, and aligned for a float.
void RepackRow(DType type, const std::byte* stored, int cols, std::byte* out);

}  // namespace plexus::cuda
