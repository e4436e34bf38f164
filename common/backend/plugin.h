// What the program and its CUDA plug-in know of each other, beside Backend.
#pragma once

#include <cstdint>
#include <memory>

#include "common/backend/backend.h"
#include "common/tensor/precision.h"

namespace plexus {

struct CudaOptions {
  int ordinal = 0;
  Precision precision = Precision::kFast;
  int threads = 1;  // That repack weights.
  // Of each kind of working memory. An operation that needs more goes in parts.
  int64_t scratch_bytes = 64 << 20;
};

struct CudaPlugin {
  // Nothing else may be touched unless this equals PLEXUS_PLUGIN_VERSION. It always comes first.
  const char* version;
  // FailedPrecondition if there is no driver, no such card, or none that the kernels run on.
  absl::StatusOr<std::unique_ptr<Backend>> (*open)(const CudaOptions& options);
};

// The plug-in's one symbol, a CudaPlugin.
inline constexpr char kCudaPluginSymbol[] = "plexus_cuda_plugin";

}  // namespace plexus
