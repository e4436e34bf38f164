#include "services/gateway/transcription/transcribe.h"

#include "services/gateway/transcription/formats.h"
#include "tests/services/gateway/support/fake_stages.h"
#include "tests/support/status.h"

namespace plexus::gateway {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class TranscribeTest : public testing::Test {
 protected:
  // What comes of a recording to which the model says `reply`.
  std::string Hear(std::string_view reply, const TranscriptionRequest& request = {},
                   TranscriptFormat format = TranscriptFormat::kText) {
    script_.reply = ByteTokens(reply);
    script_.reply.push_back(kEndOfTurn);
    ModelInfo model = DemoModel();
    model.context_length = 1000;
    const Spool spool;
    const Transcript transcript = Transcribe(*ScriptedPipeline(script_, model), options_, request,
                                             {spool, "ab"}, {}, [](const Transcript&) {})
                                      .value();
    return TranscriptWriter{request}.Whole(transcript, format);
  }

  const Generation& generation() const {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() throws, which fails the test.
    return script_.generation.value();
  }

  TranscriptionOptions options_;
  Script script_;
};

TEST_F(TranscribeTest, IsGreedyWithTheInstructionBeforeTheAudio) {
  options_.transcribe_instruction = "Write {language}.";
  EXPECT_EQ(Hear(" a\n b ", {.language = "de", .prompt = "Zoë"}), "a b\n");
  EXPECT_THAT(Spell(generation().ids), testing::ContainsRegex("Write German\\..*Zoë<\\|audio>"));
  EXPECT_EQ(generation().sampling.temperature, 0);
}

TEST_F(TranscribeTest, TranslationHasAnInstructionOfItsOwn) {
  Hear("a", {.translate = true});
  EXPECT_THAT(Spell(generation().ids), HasSubstr("from its original language into English"));
}

TEST_F(TranscribeTest, SaysALoopOnceAndKeepsWhatPeopleRepeat) {
  std::string loop = "So: ";
  for (int i = 0; i < 40; ++i) loop += "thank you. ";
  EXPECT_EQ(Hear(loop), "So: thank you.\n");
  EXPECT_EQ(Hear("no, no, no, no, no: 1000000000"), "no, no, no, no, no: 1000000000\n");
}

TEST_F(TranscribeTest, SpeechIsNoMarkupInSubtitles) {
  EXPECT_EQ(Hear("<b>\n\n--> &", {}, TranscriptFormat::kVtt),
            "WEBVTT\n\n00:00:00.000 --> 00:00:10.000\n&lt;b&gt; --&gt; &amp;\n\n");
  EXPECT_THAT(Hear("a\n\n2\n--> b", {}, TranscriptFormat::kSrt),
              EndsWith("00:00:10,000\na 2 → b\n\n"));
}

}  // namespace
}  // namespace plexus::gateway
