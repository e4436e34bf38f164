// What is asked of a recording, and what comes of it.
#pragma once

#include <string>
#include <vector>

#include "common/base/token_id.h"

namespace plexus {

// What an operator may set.
struct TranscriptionOptions {
  double piece_seconds = 30;
  // "{language}" stands for the name of the speech's language, or for "its original language".
  // They are short because long prompts confuse the demo.
  std::string transcribe_instruction =
      "Transcribe this speech in {language}. Output only the transcription.";
  std::string translate_instruction =
      "Translate this speech from {language} into English. Output only the translation.";
};

struct TranscriptionRequest {
  bool translate = false;
  std::string language;  // A code such as "de", or a name. Empty if unknown.
  std::string prompt;    // Names, terms or earlier text, to guide the spelling.
  float temperature = 0;
  std::string cache_salt;
};

struct TranscriptToken {
  TokenId id = 0;
  std::string bytes;
  float logprob = 0;
};

struct Segment {
  double start_seconds = 0;
  double end_seconds = 0;
  std::string text;  // One line, and not empty.
  std::vector<TranscriptToken> tokens;
};

struct Transcript {
  std::vector<Segment> segments;
  // How far into the recording it reaches, and what share of the file that is.
  double seconds = 0;
  double progress = 0;
};

}  // namespace plexus
