#include "common/models/recipe/mobilenet.h"

#include <algorithm>

namespace plexus {
namespace {

using Kind = MobileBlockSpec::Kind;

// The nearest multiple of 8, unless that would lose more than a tenth.
int RoundChannels(double channels) {
  const int nearest = std::max(static_cast<int>(channels + 4) / 8 * 8, 8);
  return nearest < 0.9 * channels ? nearest + 8 : nearest;
}

class Builder {
 public:
  Builder(double multiplier, int stem_channels)
      : multiplier_(multiplier),
        spec_{.stem_channels =
                  multiplier < 1 ? stem_channels : RoundChannels(stem_channels * multiplier)},
        inputs_(spec_.stem_channels) {}

  // A stage's first block halves the map.
  void Stage(int channels) {
    spec_.stages.emplace_back();
    channels_ = RoundChannels(channels * multiplier_);
  }

  void Edge() { Expanding({.kind = Kind::kEdge}, 4); }

  void Inverted(int expansion, int start_kernel = 0, int middle_kernel = 0) {
    Expanding(
        {.kind = Kind::kInverted, .start_kernel = start_kernel, .middle_kernel = middle_kernel},
        expansion);
  }

  // Attention, and the feed-forward block after it.
  void Transformer(int heads, int head_dim, int kv_stride) {
    spec_.stages.back().push_back({.kind = Kind::kAttention,
                                   .channels = channels_,
                                   .inner = heads * head_dim,
                                   .stride = kv_stride,
                                   .head_dim = head_dim});
    Inverted(2);
  }

  MobileNetSpec Finish() {
    spec_.fusion_inner = 2 * (spec_.stages.end()[-2].back().channels + channels_);
    return spec_;
  }

 private:
  void Expanding(MobileBlockSpec block, int expansion) {
    block.channels = channels_;
    block.inner = RoundChannels(inputs_ * expansion);
    block.stride = spec_.stages.back().empty() ? 2 : 1;
    spec_.stages.back().push_back(block);
    inputs_ = channels_;
  }

  const double multiplier_;
  MobileNetSpec spec_;
  int inputs_;
  int channels_ = 0;
};

}  // namespace

MobileNetSpec MobileNet300m(double multiplier, int stem_channels) {
  Builder net(multiplier, stem_channels);
  net.Stage(128);
  for (int i = 0; i < 3; ++i) net.Edge();

  net.Stage(256);
  net.Inverted(6, 3, 5);
  for (const int kernel : {5, 3, 5, 3}) net.Inverted(4, kernel);

  net.Stage(640);
  net.Inverted(6, 5, 5);
  for (int i = 0; i < 7; ++i) net.Inverted(4, 5);
  net.Inverted(1);
  for (int i = 0; i < 14; ++i) net.Transformer(/*heads=*/12, /*head_dim=*/64, /*kv_stride=*/2);

  net.Stage(1280);
  net.Inverted(6, 5, 5);
  for (int i = 0; i < 19; ++i) net.Transformer(/*heads=*/16, /*head_dim=*/96, /*kv_stride=*/1);
  return net.Finish();
}

}  // namespace plexus
