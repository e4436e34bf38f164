// Decodes the file on standard input, and writes float32 values to standard output: its 16 kHz
// samples or, given the argument "gemma4" or "gemma3n", that model's mel frames.

#include <cstdio>
#include <iostream>

#include "common/base/file.h"
#include "services/media/audio_features.h"
#include "tests/services/media/fixtures.h"

namespace plexus {
namespace {

void Write(std::span<const float> values) {
  std::fwrite(values.data(), sizeof(float), values.size(), stdout);
}

absl::Status WriteSamples(std::string_view file) {
  ASSIGN_OR_RETURN(const std::unique_ptr<AudioStream> stream, AudioStream::Open(file, 16000));
  while (true) {
    ASSIGN_OR_RETURN(const std::span<const float> block, stream->Next());
    if (block.empty()) return absl::OkStatus();
    Write(block);
  }
}

absl::Status WriteFrames(std::string_view file, const AudioFeatureSpec& spec) {
  ASSIGN_OR_RETURN(const LogMel log_mel, LogMel::Create(spec));
  ASSIGN_OR_RETURN(const auto clips, ExtractClips(file, log_mel, /*max_rows=*/0));
  Write(clips.front().values);
  return absl::OkStatus();
}

absl::Status Run(std::string_view model) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile("/dev/stdin"));
  if (model.empty()) return WriteSamples(file);
  return WriteFrames(file, model == "gemma4" ? kGemma4Audio : kGemma3nAudio);
}

}  // namespace
}  // namespace plexus

int main(int argc, char** argv) {
  const absl::Status status = plexus::Run(argc > 1 ? argv[1] : "");
  if (!status.ok()) std::cerr << status.code() << ": " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
