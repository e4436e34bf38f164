#include "services/media/splitter.h"

#include <random>

#include "tests/services/media/fixtures.h"
#include "tests/support/status.h"

namespace plexus {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int kRate = 16000;

class Sound {
 public:
  // A tone that swells four times a second, as syllables do.
  Sound& Speech(double seconds) {
    const std::vector<float> tone = Tone(700.0, static_cast<int>(seconds * kRate));
    for (size_t i = 0; i < tone.size(); ++i) {
      const double swell = 0.55 + 0.45 * std::cos(8 * std::numbers::pi * i / kRate);
      samples.push_back(static_cast<float>(swell * tone[i]));
    }
    return *this;
  }

  Sound& Noise(double seconds, float level) {
    std::uniform_real_distribution<float> noise(-1, 1);
    for (int i = 0; i < seconds * kRate; ++i) samples.push_back(level * noise(random_));
    return *this;
  }

  Sound& Pause(double seconds) { return Noise(seconds, 0.001); }

  std::vector<Splitter::Piece> Split(int max_seconds, bool speech_only = true) const {
    const std::string file = MakeWav(samples);
    const auto stream = AudioStream::Open(file, kRate).value();
    Splitter splitter(*stream, {kRate, int64_t{max_seconds} * kRate, speech_only});
    std::vector<Splitter::Piece> pieces;
    while (!splitter.done()) {
      Splitter::Piece piece = splitter.Next().value();
      EXPECT_LE(std::ssize(piece.samples), max_seconds * kRate);
      if (!piece.samples.empty()) pieces.push_back(std::move(piece));
    }
    EXPECT_EQ(splitter.position(), std::ssize(samples));
    return pieces;
  }

  std::vector<float> samples;

 private:
  std::mt19937 random_{1};
};

MATCHER_P2(Spans, start, end, "") {
  const double first = static_cast<double>(arg.start) / kRate;
  const double last = first + static_cast<double>(arg.samples.size()) / kRate;
  *result_listener << "from " << first << " to " << last;
  return std::abs(first - start) < 0.1 && std::abs(last - end) < 0.1;
}

TEST(SplitterTest, LeavesOutLongPausesButForAMargin) {
  EXPECT_THAT(Sound().Pause(40).Speech(3).Pause(5).Speech(2).Pause(9).Split(30),
              ElementsAre(Spans(39.7, 43.3), Spans(47.7, 50.3)));
}

TEST(SplitterTest, CutsLongSpeechInItsLongestPause) {
  EXPECT_THAT(Sound().Speech(3).Pause(0.8).Speech(1).Pause(0.4).Speech(3).Split(6),
              ElementsAre(Spans(0, 3.4), Spans(3.5, 8.2)));
}

TEST(SplitterTest, LosesNothingOfSpeechWithoutAPause) {
  const Sound sound = Sound().Speech(20.01);
  std::vector<float> joined;
  for (const auto& [start, samples] : sound.Split(6)) {
    joined.insert(joined.end(), samples.begin(), samples.end());
  }
  EXPECT_TRUE(joined == sound.samples);
}

TEST(SplitterTest, HearsNothingInSilenceNoiseOrAClick) {
  EXPECT_THAT(Sound().Noise(45, 0).Split(30), IsEmpty());
  EXPECT_THAT(Sound().Noise(45, 0.2).Split(30), IsEmpty());
  EXPECT_THAT(Sound().Noise(5, 0).Noise(20, 0.05).Split(30), IsEmpty());
  EXPECT_THAT(Sound().Pause(3).Noise(0.005, 0.9).Pause(3).Split(30), IsEmpty());
}

TEST(SplitterTest, RandomSoundsJoinAgainUnlessOnlySpeechIsWanted) {
  std::mt19937 random(2);
  std::uniform_real_distribution<double> seconds(0, 4);
  for (int round = 0; round < 20; ++round) {
    Sound sound;
    for (int i = 0; i < 3; ++i) sound.Speech(seconds(random)).Pause(seconds(random));
    std::vector<float> joined;
    for (const auto& [start, samples] : sound.Split(1 + round % 5, /*speech_only=*/false)) {
      EXPECT_EQ(start, std::ssize(joined));
      EXPECT_GT(samples.size(), kRate / 5);
      joined.insert(joined.end(), samples.begin(), samples.end());
    }
    EXPECT_TRUE(joined == sound.samples) << round;
  }
}

}  // namespace
}  // namespace plexus
