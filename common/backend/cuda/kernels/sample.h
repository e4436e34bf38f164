#pragma once

#include "common/backend/cuda/kernels/operands.h"
#include "common/backend/sample_settings.h"

namespace plexus::cuda {

// As Backend::Sample takes them.
struct Sampling {
  Input logits;
  DeviceView<const SampleSettings> settings;
  DeviceView<const LogitChange> changes;
  DeviceView<const uint32_t> masks;
  DeviceView<SampleResult> results;

  // Working memory, each as large as the logits.
  Output changed;
  DeviceView<TokenId> candidates;
};

namespace kernels {

cudaError_t Sample(Queue queue, const Sampling& sampling);

}  // namespace kernels
}  // namespace plexus::cuda
