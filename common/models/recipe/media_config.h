// The parts of a processor's config that families spell alike.
#pragma once

#include "common/checkpoint/config.h"
#include "common/models/recipe/towers.h"

namespace plexus {

// What a family's feature extractor assumes where its config is silent.
struct FeatureDefaults {
  double frame_ms = 0;
  bool fft_overdrive = false;
  double preemphasis = 0;
  double min_frequency = 0;
  double max_frequency = 0;
  double floor = 0;
};

// The frames and filters. Padding, the floor's mode and the rows are left to the family.
AudioFeatureSpec ReadAudioFeatures(const Config& extractor, const FeatureDefaults& defaults);

// The output channels of the two subsampling convolutions.
void ReadConvChannels(const Config& list, AudioRecipe& recipe);

// Sets the resizing filter, and the pixels' scale and shift.
void ReadPixelSettings(const Config& processor, bool normalizes_by_default, VisionRecipe& recipe);

}  // namespace plexus
