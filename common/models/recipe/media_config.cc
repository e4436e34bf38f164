#include "common/models/recipe/media_config.h"

#include <bit>
#include <cmath>

namespace plexus {
namespace {

// One number for all three channels, or one for each.
double ReadChannel(const Config& values, int channel) {
  const std::vector<Config> items = values.Items();
  if (items.empty()) return 0.5;
  if (items.size() == 3) return items[channel].Number();
  if (items.size() != 1) values.Refuse("it must have one value, or three");
  return items.front().Number();
}

}  // namespace

AudioFeatureSpec ReadAudioFeatures(const Config& extractor, const FeatureDefaults& defaults) {
  for (const char* option : {"dither", "per_bin_mean", "per_bin_stddev"}) {
    extractor[option].RefuseIfSet();
  }
  if (extractor["input_scale_factor"].Number(1) != 1) {
    extractor["input_scale_factor"].Refuse("Plexus implements only 1");
  }
  AudioFeatureSpec spec;
  spec.sample_rate = extractor["sampling_rate"].Int(16000, {1000, 192000});
  // As in transformers, the lengths come from these and never from a saved frame_length.
  const auto samples = [&](const char* key, double milliseconds) {
    const double count = std::round(spec.sample_rate * extractor[key].Number(milliseconds) / 1000);
    if (count >= 2 && count <= 1 << 14) return static_cast<int>(count);
    extractor[key].Refuse("it must come to between 2 and 16384 samples");
    return 2;
  };
  spec.frame_length = samples("frame_length_ms", defaults.frame_ms);
  spec.hop_length = samples("hop_length_ms", 10);
  spec.fft_length = std::bit_ceil<unsigned>(spec.frame_length) *
                    (extractor["fft_overdrive"].Flag(defaults.fft_overdrive) ? 2 : 1);
  spec.preemphasis = extractor["preemphasis"].Number(defaults.preemphasis);
  if (spec.preemphasis != 0 && !extractor["preemphasis_htk_flavor"].Flag(true)) {
    extractor["preemphasis_htk_flavor"].Refuse("Plexus implements only true");
  }
  spec.mel_bins = extractor["feature_size"].Int(128, {4, 1024});
  spec.min_frequency = extractor["min_frequency"].Number(defaults.min_frequency);
  spec.max_frequency = extractor["max_frequency"].Positive(defaults.max_frequency);
  spec.floor = extractor["mel_floor"].Positive(defaults.floor);
  return spec;
}

void ReadConvChannels(const Config& list, AudioRecipe& recipe) {
  const std::vector<Config> channels = list.Items();
  if (!channels.empty() && channels.size() != 2) list.Refuse("it must be a list of 2");
  recipe.conv_channels[0] = channels.size() == 2 ? channels[0].Int({}, {1, 4096}) : 128;
  recipe.conv_channels[1] = channels.size() == 2 ? channels[1].Int({}, {1, 4096}) : 32;
}

void ReadPixelSettings(const Config& processor, bool normalizes_by_default, VisionRecipe& recipe) {
  if (!processor["do_resize"].Flag(true)) processor["do_resize"].Refuse("Plexus always resizes");
  // Pillow's numbers for its filters.
  const int64_t resample = processor["resample"].Int(3, Config::kSizeOrZero);
  if (resample != 2 && resample != 3) {
    processor["resample"].Refuse("Plexus implements only 2 (bilinear) and 3 (bicubic)");
  }
  recipe.image.filter = resample == 2 ? ImageSpec::Filter::kBilinear : ImageSpec::Filter::kBicubic;

  const double rescale =
      processor["do_rescale"].Flag(true) ? processor["rescale_factor"].Positive(1.0 / 255) : 1;
  const bool normalizes = processor["do_normalize"].Flag(normalizes_by_default);
  for (int channel = 0; channel < 3; ++channel) {
    const double mean = normalizes ? ReadChannel(processor["image_mean"], channel) : 0;
    const double deviation = normalizes ? ReadChannel(processor["image_std"], channel) : 1;
    if (deviation == 0) return processor["image_std"].Refuse("it must be above zero");
    recipe.pixel_scale[channel] = rescale / deviation;
    recipe.pixel_shift[channel] = -mean / deviation;
  }
}

}  // namespace plexus
