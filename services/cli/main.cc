#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <limits>
#include <map>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "common/base/cpu_count.h"
#include "services/cli/commands.h"

namespace plexus::cli {
namespace {

// An option whose value is one of a few names.
template <typename T>
CLI::Option* AddChoice(CLI::App& command, const std::string& name, T& value,
                       const std::map<std::string, T>& choices, const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto assign = [&value, choices](const std::string& chosen) { value = choices.at(chosen); };
  return command.add_option_function<std::string>(name, assign, help)->check(CLI::IsMember(names));
}

template <typename T>
void AddSize(CLI::App& command, const char* name, T& value, const char* help) {
  command.add_option(name, value, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");
}

void AddSeconds(CLI::App& command, const char* name, double& value, double least,
                const char* help) {
  command.add_option(name, value, help)->check(CLI::Range(least, 1e7))->capture_default_str();
}

// May be repeated, or have commas between its values.
CLI::Option* AddList(CLI::App& command, const char* name, std::vector<std::string>& values,
                     const char* help) {
  return command.add_option(name, values, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

// `names` may add a positional form.
void AddModelName(CLI::App& command, std::string& model, const char* names = "--model") {
  command
      .add_option(names, model,
                  "A folder, a GGUF file, or a Hugging Face id: org/name[:Q4_K_M][@revision]")
      ->required();
}

void AddModelOptions(CLI::App& command, ModelFlags& flags) {
  const auto set_projector = [&flags](const std::string& path) {
    flags.options.projector = path == "none" ? "" : path;
  };
  command.add_option_function<std::string>(
      "--mmproj", set_projector,
      "A GGUF model's towers, or none; the default is the projector beside it");
  AddChoice(command, "--precision", flags.options.precision,
            {{"exact", Precision::kExact}, {"fast", Precision::kFast}},
            "exact computes in FP32; fast, the default, in int8 or BF16");
  AddChoice(command, "--quantize", flags.options.quantization,
            {{"none", Quantization::kNone}, {"q8", Quantization::kQ8}, {"q4", Quantization::kQ4}},
            "Convert the backbone's weights as they load");
  const auto set_modalities = [&flags](const std::vector<std::string>& names) {
    flags.options.audio = std::ranges::count(names, "audio") > 0;
    flags.options.vision = std::ranges::count(names, "image") > 0;
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--modalities", set_modalities, "What to load; the default is all the model has")
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->check(CLI::IsMember({"text", "audio", "image"}));
}

void AddModelFlags(CLI::App& command, ModelFlags& flags) {
  AddModelName(command, flags.model);
  AddModelOptions(command, flags);
  command.add_option("--threads", flags.threads, "Threads for the model's arithmetic")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  const auto add_count = [&](const char* name, auto& value, int least, int most, const char* help) {
    command.add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
  };
  DecoderLimits& limits = flags.decoder;
  add_count("--step-tokens", limits.step_tokens, 1, 16384, "The most prompt tokens in one step");
  add_count("--max-running", limits.max_running, 1, 1024, "The most requests in one step");
  add_count("--max-waiting", limits.max_waiting, 0, 65536, "The length of each stage's queue");
  add_count("--max-context", limits.max_context, 2, 1 << 24,
            "The most tokens in a prompt and its reply");
  AddSize(command, "--kv-memory", limits.kv_memory,
          "For keys and values, such as 4GiB; the default is half of what the weights leave");
  AddSize(command, "--prefix-cache", limits.prefix_cache,
          "How much of that may keep earlier prompts; 512MiB by default, and 0 for none");
  AddSize(command, "--encoder-cache", flags.encoder_cache,
          "For the rows of recent clips and images; 128MiB by default");
}

void AddTranscriptionOptions(CLI::App& command, TranscriptionOptions& options) {
  AddSeconds(command, "--piece-seconds", options.piece_seconds, 1,
             "The longest piece of a recording");
  command
      .add_option("--transcribe-instruction", options.transcribe_instruction,
                  "What the model is told; {language} is filled in")
      ->capture_default_str();
  command
      .add_option("--translate-instruction", options.translate_instruction,
                  "Likewise, for translation")
      ->capture_default_str();
}

void AddGuards(CLI::App& command, ServeFlags& flags) {
  GatewayOptions& gateway = flags.gateway;
  AddList(command, "--alias", gateway.aliases, "Another name that requests may give the model");
  AddList(command, "--api-key", gateway.api_keys, "A key that clients must send")
      ->envname("PLEXUS_API_KEY");
  command.add_option("--api-key-file", flags.api_key_file, "A file with one such key on each line");
  AddList(command, "--cors-origin", gateway.cors_origins,
          "A site whose pages may call the API, or *");
  AddList(command, "--allow-media-hosts", gateway.media_hosts,
          "Where media may be fetched from: host[:port], *.domain or *");
  AddSeconds(command, "--fetch-timeout", gateway.fetch_seconds, 0.1,
             "Seconds for all of a request's URLs");
  AddSize(command, "--max-body", gateway.max_body, "The largest JSON request; 64MiB by default");
  AddSize(command, "--max-upload", gateway.max_upload,
          "The largest recording to transcribe; 2GiB by default");
  AddSeconds(command, "--max-duration", flags.max_duration, 1,
             "The longest such recording, in seconds");
  AddSeconds(command, "--idle-timeout", gateway.idle_seconds, 0.1,
             "Seconds that a client may send nothing");
}

void AddTranscribeFlags(CLI::App& command, TranscribeFlags& flags) {
  command.add_option("files", flags.files, "Recordings, or - for standard input")
      ->required()
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  command.add_option("--format", flags.format, "text, json, verbose_json, srt or vtt")
      ->capture_default_str();
  command.add_option("--language", flags.request.language, "The language spoken, such as de");
  command.add_option("--prompt", flags.request.prompt, "Names or terms, to guide the spelling");
  command.add_option("--temperature", flags.request.temperature,
                     "0, the default, always takes the likeliest token");
  command.add_flag("--translate", flags.request.translate, "Write English, whatever is spoken");
  AddTranscriptionOptions(command, flags.options);
}

void AddServeFlags(CLI::App& command, ServeFlags& flags) {
  command.add_option("--host", flags.host, "The address to listen on")->capture_default_str();
  command.add_option("--port", flags.port, "The HTTP port; 0 picks a free one")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  command
      .add_option("--grpc-port", flags.grpc_port,
                  "Also serve the gateway, media, encoder and decoder on four ports from this one")
      ->check(CLI::Range(1, 65532));
  AddGuards(command, flags);
  AddTranscriptionOptions(command, flags.gateway.transcription);
}

void AddChatFlags(CLI::App& command, ChatFlags& flags) {
  const auto set_prompt = [&flags](const std::string& text) { flags.prompt = text; };
  command.add_option_function<std::string>("--prompt", set_prompt, "The text of the message");
  const auto add_media = [&](const char* name, Attachment::Kind kind, const char* help) {
    const auto attach = [&flags, kind](const std::string& path) {
      flags.media.push_back({kind, path});
    };
    command.add_option_function<std::string>(name, attach, help)->trigger_on_parse();
  };
  add_media("--audio", Attachment::kAudio, "A clip to follow the text; may be repeated");
  add_media("--image", Attachment::kImage, "A picture to follow the text; may be repeated");
  command.add_option("--image-budget", flags.image_budget, "The most tokens that a picture takes")
      ->check(CLI::IsMember(
          std::vector(std::begin(ImageSpec::kBudgets), std::end(ImageSpec::kBudgets))));
  command.add_option("--temperature", flags.temperature,
                     "0 always takes the likeliest token; the default is the model's");
  command.add_option("--max-tokens", flags.max_tokens, "The most tokens in a reply")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()));
}

void AddTraceFlags(CLI::App& command, TraceFlags& flags) {
  command.add_option("--request", flags.request, "A plexus.v1.ChatRequest as JSON")->required();
  command.add_option("--output", flags.output, "The safetensors file to write")->required();
}

absl::Status Run(int argc, char** argv) {
  CLI::App app("Serves Gemma behind the OpenAI API.", "plexus");
  app.require_subcommand(0, 1);
  // A script can then give defaults and pass its own arguments after them.
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);

  ModelFlags model{.threads = UsableCores()};
  ServeFlags serve_flags;
  CLI::App& serve = *app.add_subcommand("serve", "Run all four services in one process");
  AddModelFlags(serve, model);
  AddServeFlags(serve, serve_flags);

  ChatFlags chat_flags;
  CLI::App& chat = *app.add_subcommand("chat", "Print a reply, or converse if given no message");
  AddModelFlags(chat, model);
  AddChatFlags(chat, chat_flags);

  TranscribeFlags transcribe_flags;
  CLI::App& transcribe = *app.add_subcommand("transcribe", "Write down what recordings say");
  AddModelFlags(transcribe, model);
  AddTranscribeFlags(transcribe, transcribe_flags);

  TraceFlags trace_flags;
  CLI::App& trace = *app.add_subcommand("trace", "Record every intermediate of one request");
  AddModelFlags(trace, model);
  AddTraceFlags(trace, trace_flags);

  CLI::App& inspect = *app.add_subcommand("inspect", "Describe a model without loading it");
  AddModelName(inspect, model.model, "model,--model");
  AddModelOptions(inspect, model);

  CLI::App& download = *app.add_subcommand("download", "Fetch a model and print its path");
  AddModelName(download, model.model);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    return Invalid("%s (see --help)", error.what());
  }
  if (serve.parsed()) return Serve(model, serve_flags);
  if (chat.parsed()) return Chat(model, chat_flags);
  if (transcribe.parsed()) return Transcribe(model, transcribe_flags);
  if (trace.parsed()) return Trace(model, trace_flags);
  if (inspect.parsed()) return Inspect(model);
  if (download.parsed()) return Download(model.model);
  std::cout << app.help();
  return absl::OkStatus();
}

}  // namespace
}  // namespace plexus::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
  const absl::Status status = plexus::cli::Run(argc, argv);
  if (!status.ok()) std::cerr << "plexus: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
