// The subcommands, and the flags that are parsed for them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/telemetry/log.h"
#include "services/cli/model_flags.h"
#include "services/gateway/pipeline/transcription/transcript.h"
#include "services/host/server_flags.h"

namespace plexus::cli {

// These run until SIGINT or SIGTERM: all four services, the gateway alone, or one other.
absl::Status Serve(const host::ServerFlags& server, const host::GatewayFlags& gateway,
                   host::ModelFlags model);
absl::Status ServeGateway(const host::ServerFlags& server, const host::GatewayFlags& flags,
                          RoutingOptions routing);
absl::Status ServeStage(const host::ServerFlags& server, host::StageKind kind,
                        const host::ModelFlags& model);

// A running server, for a command that would otherwise load the model.
struct RemoteFlags {
  std::string url;  // Empty for none.
  std::string api_key;
  std::string model;  // What it must serve, if that matters.
};

struct Attachment {
  enum Kind { kAudio, kImage, kVideo };

  Kind kind;
  std::string path;
};

struct ChatFlags {
  std::optional<std::string> prompt;
  std::vector<Attachment> media;  // In the order given.
  std::optional<float> temperature;
  std::optional<int> max_tokens;
  int image_budget = 0;  // 0 for the model's own.
  int video_frames = 0;
  double video_fps = 0;
  bool video_sound = true;
  std::string system;
  std::string schema;  // JSON, or the name of a file.
  std::optional<bool> thinking;
  std::optional<bool> timings;
};

// Prints the reply to one message or, if the flags hold none, to each line of standard input.
absl::Status Chat(const host::ModelFlags& model, const RemoteFlags& remote, const ChatFlags& flags);

struct TranscribeFlags {
  std::vector<std::string> files;
  std::string format = "text";
  TranscriptionRequest request;
  TranscriptionSettings options;
  bool live = false;
  std::optional<int> raw_rate;
};

// Prints each file's transcript. A file that fails does not stop the rest.
absl::Status Transcribe(const host::ModelFlags& model, const RemoteFlags& remote,
                        const TranscribeFlags& flags);

// Prints a line for each turn of the speech on standard input, as soon as that turn ends.
absl::Status TranscribeLive(const host::ModelFlags& model, const RemoteFlags& remote,
                            const TranscribeFlags& flags);

struct TraceFlags {
  std::string request;  // A file that holds a ChatRequest as JSON.
  std::string output;
};

// Runs one request, and writes every named intermediate to a safetensors file.
absl::Status Trace(const host::ModelFlags& model, const TraceFlags& flags);

// Prints what a model is and what it needs, without loading its weights.
absl::Status Inspect(const host::ModelFlags& flags);

// For each chat request on standard input, prints a line with its tools as a template gets them.
absl::Status Outline();

// Prints the model's folder or GGUF file, after downloading it if need be.
absl::Status Download(const std::string& model);

// Prints what has been downloaded.
absl::Status ListModels();

}  // namespace plexus::cli
