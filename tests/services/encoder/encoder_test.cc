#include "services/encoder/encoder.h"

#include <cmath>

#include "common/backend/cpu/cpu_backend.h"
#include "tests/support/hidden_backend.h"
#include "tests/support/status.h"

namespace plexus::encoder {
namespace {

using Values = std::vector<std::vector<float>>;

class EncoderTest : public ::testing::Test {
 protected:
  std::unique_ptr<Encoder> Load(Backend& backend) const {
    return Encoder::Load(model_, backend, nullptr).value();
  }

  Item Clip(int frames) const {
    constexpr size_t kMelBins = 128;
    std::vector<float> values(frames * kMelBins);
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i + frames));
    return encoder_->Clip(values).value();
  }

  Item Image(int across, int down) const {
    const ImageSize size{48 * across, 48 * down};
    std::vector<uint8_t> pixels(int64_t{3} * size.width * size.height);
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = i * i % 251;
    return encoder_->Image(pixels, size).value();
  }

  static Values Encode(Encoder& encoder, const std::vector<Item>& items) {
    std::vector<const Item*> batch(items.size());
    std::ranges::transform(items, batch.begin(), [](const Item& item) { return &item; });
    const std::vector<Rows> rows = encoder.Run(batch, /*abandoned=*/false).value();
    Values values(rows.size());
    std::ranges::transform(rows, values.begin(), [](const Rows& each) { return *each; });
    return values;
  }

  void ExpectAlikeAloneAndTogether(const std::vector<Item>& items) const {
    const Values together = Encode(*encoder_, items);
    for (size_t i = 0; i < items.size(); ++i) {
      EXPECT_EQ(together[i].size(), items[i].rows * model_.recipe.decoder.hidden);
      EXPECT_TRUE(together[i] == Encode(*encoder_, {items[i]}).front()) << "item " << i;
    }
  }

  const Model model_ = OpenModel("demo/gemma4-digits", {}).value();
  CpuBackend cpu_{{.threads = 2}};
  const std::unique_ptr<Encoder> encoder_ = Load(cpu_);
};

TEST_F(EncoderTest, ClipsOfUnequalLengthsGetTheSameBitsInABatch) {
  ExpectAlikeAloneAndTogether({Clip(9), Clip(201), Clip(1), Clip(50)});
}

TEST_F(EncoderTest, TheFullestBatchFits) {
  std::vector<Item> clips(Tower::kMaxItems - 1, Clip(1));
  clips.push_back(Clip(clips.front().batch_capacity - std::ssize(clips)));
  ExpectAlikeAloneAndTogether(clips);
}

TEST_F(EncoderTest, ImagesOfUnequalSizesGetTheSameBitsInABatch) {
  ExpectAlikeAloneAndTogether({Image(3, 2), Image(1, 1), Image(2, 7)});
}

TEST_F(EncoderTest, AnAbandonedBatchLeavesNoTrace) {
  const Item clip = Clip(9);
  const Values expected = Encode(*encoder_, {clip});
  EXPECT_TRUE(absl::IsCancelled(encoder_->Run({{&clip}}, /*abandoned=*/true).status()));
  EXPECT_EQ(Encode(*encoder_, {clip}), expected);
}

TEST_F(EncoderTest, RefusesMoreFramesThanTheLongestClipHas) {
  EXPECT_THAT(encoder_->Clip(std::vector<float>(size_t{3100} * 128)).status(),
              IsInvalid("3100 frames"));
}

TEST_F(EncoderTest, RunsUnchangedOnADeviceThatHidesItsMemory) {
  HiddenBackend device(std::make_unique<CpuBackend>(CpuOptions()));
  const std::unique_ptr<Encoder> hidden = Load(device);
  for (const std::vector<Item>& batch :
       {std::vector{Clip(50), Clip(7)}, {Image(2, 1), Image(1, 1)}}) {
    EXPECT_EQ(Encode(*hidden, batch), Encode(*encoder_, batch));
  }
}

}  // namespace
}  // namespace plexus::encoder
