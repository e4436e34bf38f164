// The program's subcommands, and their flags.
#include <openssl/crypto.h>

#include <limits>
#include <memory>

#include "services/cli/commands.h"
#include "services/cli/diagnostic_commands.h"
#include "services/cli/environment.h"
#include "services/cli/options.h"

namespace plexus::cli {
namespace {

void AddStageFlags(CLI::App& command, host::ModelFlags& flags) {
  AddModelName(command, flags.model);
  AddModelOptions(command, flags);
  AddThreads(command, flags);
  AddCount(command, "--max-waiting", flags.decoder.max_waiting, 0, 65536,
           "The most requests that may wait in each stage's queue");
}

void AddUploadLimits(CLI::App& command, int64_t& largest, std::optional<int64_t>& disk) {
  largest = GatewayOptions().max_upload;
  AddSize(command, "--max-upload", largest, "The largest recording to transcribe; 2GiB by default");
  AddSize(command, "--upload-disk", disk,
          "Disk for all open uploads together; by default 8GiB, or four times --max-upload if "
          "that is more");
}

void AddMaxDuration(CLI::App& command, host::ModelFlags& flags) {
  flags.max_duration = 12 * 3600;
  AddSeconds(command, "--max-duration", flags.max_duration, 1,
             "The longest recording to transcribe, in seconds");
}

void AddEncoderFlags(CLI::App& command, host::ModelFlags& flags) {
  AddSize(command, "--encoder-cache", flags.encoder_cache,
          "Memory for the encoded rows of recent clips and images; 128MiB by default");
}

void AddDecoderFlags(CLI::App& command, host::ModelFlags& flags) {
  DecoderLimits& limits = flags.decoder;
  AddStepTokens(command, limits);
  AddCount(command, "--max-running", limits.max_running, 1, 1024, "The most requests in one step");
  AddCount(command, "--max-context", limits.max_context, 2, 1 << 24,
           "The most tokens in a prompt and its reply");
  AddSize(command, "--kv-memory", limits.kv_memory,
          "Memory for attention's keys and values, such as 4GiB; the default is half of what "
          "the weights leave");
  AddSize(command, "--prefix-cache", limits.prefix_cache,
          "How much of --kv-memory may keep earlier prompts; 512MiB by default, and 0 for none");
  AddChoice(command, "--speculate", limits.speculate,
            {{"auto", Speculate::kAuto},
             {"off", Speculate::kOff},
             {"lookup", Speculate::kLookup},
             {"drafter", Speculate::kDrafter}},
            "How to guess tokens ahead, which changes no reply; auto, the default, uses lookup "
            "and any drafter");
  command.add_option(
      "--drafter", flags.drafter,
      "A Gemma 4 assistant model that guesses tokens ahead, named as --model is; the "
      "default is a Hub model's own");
}

void AddModelFlags(CLI::App& command, host::ModelFlags& flags) {
  AddStageFlags(command, flags);
  AddDeviceFlags(command, flags);
  AddDecoderFlags(command, flags);
  AddEncoderFlags(command, flags);
}

void AddTranscriptionOptions(CLI::App& command, TranscriptionSettings& settings) {
  command
      .add_option("--piece-seconds", settings.piece_seconds,
                  "The longest piece of a recording; the default is the checkpoint's, or else 30")
      ->check(CLI::Range(1.0, 1e7));
  command.add_option("--transcribe-instruction", settings.transcribe_instruction,
                     "What the model is told before a piece to transcribe, with {language} filled "
                     "in; the default is the checkpoint's, or else Google's for Gemma");
  command.add_option("--translate-instruction", settings.translate_instruction,
                     "What the model is told before a piece to translate, with {language} filled "
                     "in; the default is the checkpoint's, or else Google's for Gemma");
}

void AddStoreFlags(CLI::App& command, host::GatewayFlags& flags) {
  gateway::StoreOptions& store = flags.options.store;
  command.add_option("--response-store", store.url,
                     "A Valkey server in which gateways share stored responses, as "
                     "valkey://HOST[:PORT]; by default each keeps its own in memory");
  command.add_option("--response-store-password", store.password,
                     "The password of the server in --response-store");
  command.add_option("--response-store-password-file", flags.store_password_file,
                     "A file that holds the password of the server in --response-store");
  AddSize(command, "--response-memory", store.bytes,
          "The most memory for stored responses; 256MiB by default");
  AddSeconds(command, "--response-seconds", store.seconds, 0.1,
             "Seconds for which a stored response is kept");
}

void AddGatewayFlags(CLI::App& command, host::GatewayFlags& flags) {
  GatewayOptions& gateway = flags.options;
  AddList(command, "--alias", gateway.aliases, "Another name that requests may give the model");
  AddList(command, "--api-key", gateway.api_keys,
          "An API key that clients must send; may be repeated");
  command.add_option_function<std::string>(
      "--api-key-file", [&flags](const std::string& path) { flags.api_key_file = path; },
      "A file with an API key on each line, which is read again when it changes");
  AddList(command, "--cors-origin", gateway.cors_origins,
          "A site whose pages may call the API, or *");
  AddSeconds(command, "--live-idle-timeout", gateway.live_idle_seconds, 0.1,
             "Seconds without an event after which a Realtime connection is closed");
  AddList(command, "--allow-host", gateway.hosts,
          "Another name by which clients reach a server on loopback that has no keys, or *");
  AddList(command, "--allow-media-hosts", gateway.media_hosts,
          "Where media may be fetched from: host[:port], *.domain or *");
  AddSeconds(command, "--fetch-timeout", gateway.fetch_seconds, 0.1,
             "Seconds in which all of a request's media URLs must be fetched");
  AddSize(command, "--max-body", gateway.max_body, "The largest JSON request; 64MiB by default");
  AddUploadLimits(command, gateway.max_upload, gateway.upload_disk);
  AddSeconds(command, "--idle-timeout", gateway.idle_seconds, 0.1,
             "Seconds of silence after which a client's connection is closed");
  AddTranscriptionOptions(command, gateway.transcription);
  AddStoreFlags(command, flags);
}

void AddTranscribeFlags(CLI::App& command, TranscribeFlags& flags) {
  command.add_option("files", flags.files, "Recordings, or - for standard input")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  command.add_flag(
      "--live", flags.live,
      "Print each turn of the speech on standard input as it ends, in place of reading files");
  command
      .add_option("--rate", flags.raw_rate,
                  "With --live, the sample rate of 16-bit mono samples that have no WAV header")
      ->check(CLI::Range(8000, 192000));
  command
      .add_option("--format", flags.format,
                  "How to print a transcript: text, json, verbose_json, srt or vtt")
      ->capture_default_str();
  command.add_option("--language", flags.request.language, "The language spoken, such as de");
  command.add_option("--prompt", flags.request.prompt, "Names or terms, to guide the spelling");
  command.add_option("--temperature", flags.request.temperature,
                     "How freely tokens are sampled; 0, the default, always takes the likeliest");
  command.add_flag("--translate", flags.request.translate, "Write English, whatever is spoken");
}

void AddServerFlags(CLI::App& command, host::ServerFlags& flags) {
  command.add_option("--host", flags.host, "The address to listen on")->capture_default_str();
  AddCount(command, "--port", flags.port, 0, 65535, "The port to listen on; 0 picks a free one");
  AddCount(command, "--metrics-port", flags.metrics_port, 0, 65535,
           "A port for /metrics, /ready and /live");
  AddSeconds(command, "--drain-delay", flags.drain_delay, 0,
             "Seconds after SIGTERM for which new requests are still taken");
  AddSeconds(command, "--drain-seconds", flags.drain_seconds, 0,
             "Seconds that open requests get to finish when the server stops");
  AddSize(command, "--request-memory", flags.request_memory,
          "Memory for all open requests together; the default is a share of the memory limit");
  command.add_option_function<std::string>(
      "--service-secret", [&flags](const std::string& text) { flags.service_secret = text; },
      "A secret that a gateway must share with the other services to call them");
  command.add_option_function<std::string>(
      "--service-secret-file",
      [&flags](const std::string& path) { flags.service_secret_file = path; },
      "A file that holds the secret that a gateway shares with the other services");
  AddChoice(command, "--log-format", flags.log_format,
            {{"json", LogFormat::kJson}, {"text", LogFormat::kText}},
            "The form of the log; json also has a line for every request")
      ->default_str(flags.log_format == LogFormat::kJson ? "json" : "text");
}

void AddStallSeconds(CLI::App& command, host::ServerFlags& flags) {
  AddSeconds(command, "--stall-seconds", flags.stall_seconds, 0.1,
             "Seconds for which work may make no progress before /live fails");
}

void AddTlsFlags(CLI::App& command, TlsFiles& tls) {
  command.add_option("--tls-cert", tls.certificate, "For mutual TLS: this service's certificate");
  command.add_option("--tls-key", tls.key, "For mutual TLS: this service's private key");
  command.add_option("--tls-ca", tls.authority,
                     "For mutual TLS: the authority that signs the other services' certificates");
}

void AddRoutingFlags(CLI::App& command, RoutingOptions& routing) {
  AddList(command, "--decoder", routing.decoders,
          "The decoder replicas, as host:port; one name may stand for many")
      ->required();
  AddList(command, "--media", routing.media,
          "The media replicas, as host:port; without them, only text is served");
  AddList(command, "--encoder", routing.encoders,
          "The encoder replicas, as host:port; needed with --media");
  AddCount(command, "--retries", routing.retries, 0, 100,
           "How many replicas in a row a request may lose and go on");
  AddSeconds(command, "--replica-timeout", routing.timeout_seconds, 0.1,
             "Seconds of silence after which a replica's calls are moved");
  AddSeconds(command, "--replica-wait", routing.wait_seconds, 0,
             "Seconds for which requests wait once a stage has no replica");
  command.add_option("--tls-name", routing.tls_name,
                     "The name in the services' certificates; the default is each address's host");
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
  add_media("--video", Attachment::kVideo, "A video to follow the text; may be repeated");
  command
      .add_option("--video-frames", flags.video_frames,
                  "The most frames to take of each video; 32 by default")
      ->check(CLI::PositiveNumber);
  command
      .add_option("--video-fps", flags.video_fps,
                  "How many frames to take of each second of a video")
      ->check(CLI::PositiveNumber);
  command.add_flag("!--no-video-sound", flags.video_sound, "Leave out the sound of each video");
  command.add_option("--image-budget", flags.image_budget, "The most tokens that a picture takes")
      ->check(CLI::IsMember(
          std::vector(std::begin(ImageSpec::kBudgets), std::end(ImageSpec::kBudgets))));
  command.add_option(
      "--temperature", flags.temperature,
      "How freely tokens are sampled; 0 always takes the likeliest, and the default is "
      "the model's");
  command.add_option("--system", flags.system, "A system message, for every turn");
  command.add_option("--schema", flags.schema,
                     "A JSON Schema that each reply must obey, as a file's name or as JSON");
  command.add_flag("--thinking,!--no-thinking", flags.thinking,
                   "Whether the model thinks before it answers; the default is its template's");
  command.add_flag("--timings,!--no-timings", flags.timings,
                   "Whether a line of timings follows each reply; by default only on a terminal");
  command.add_option("--max-tokens", flags.max_tokens, "The most tokens in a reply")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()));
}

void AddTraceFlags(CLI::App& command, TraceFlags& flags) {
  command
      .add_option("--request", flags.request,
                  "A file with the request to run, a plexus.v1.ChatRequest as JSON")
      ->required();
  command.add_option("--output", flags.output, "The safetensors file to write")->required();
}

// The values of one subcommand's flags.
struct Values {
  host::ModelFlags model;
  host::ServerFlags server{.log_format = LogFormat::kText};
  host::GatewayFlags gateway;
  RoutingOptions routing;
  ChatFlags chat;
  TranscribeFlags transcribe;
  TraceFlags trace;
  RemoteFlags remote;
};

using Run = std::function<absl::Status()>;

template <Run (*kDefine)(CLI::App&, Values&)>
Action WithValues(CLI::App& command) {
  const auto values = std::make_shared<Values>();
  return {kDefine(command, *values), [values] { return values->server.log_format; }};
}

Run DefineServe(CLI::App& command, Values& v) {
  v.server.port = 8080;
  AddModelFlags(command, v.model);
  AddServerFlags(command, v.server);
  AddStallSeconds(command, v.server);
  AddCount(command, "--grpc-port", v.gateway.grpc_port, 1, 65532,
           "Serve the gateway, media, encoder and decoder over gRPC, on four ports from this one");
  AddGatewayFlags(command, v.gateway);
  AddMaxDuration(command, v.model);
  return [&] { return Serve(v.server, v.gateway, v.model); };
}

Run DefineGateway(CLI::App& command, Values& v) {
  v.server = {.port = 8080};
  AddRoutingFlags(command, v.routing);
  AddTlsFlags(command, v.server.tls);
  AddServerFlags(command, v.server);
  AddCount(command, "--grpc-port", v.gateway.grpc_port, 1, 65535,
           "A port on which to serve plexus.v1.Chat over gRPC");
  AddGatewayFlags(command, v.gateway);
  return [&] { return ServeGateway(v.server, v.gateway, v.routing); };
}

template <host::StageKind kKind>
Run DefineStage(CLI::App& command, Values& v) {
  v.server = {.port = 9001 + static_cast<int>(kKind)};
  AddStageFlags(command, v.model);
  if (kKind == host::StageKind::kMedia) {
    AddUploadLimits(command, v.model.max_upload, v.model.upload_disk);
    AddMaxDuration(command, v.model);
  } else {
    AddDeviceFlags(command, v.model);
    kKind == host::StageKind::kEncoder ? AddEncoderFlags(command, v.model)
                                       : AddDecoderFlags(command, v.model);
    AddStallSeconds(command, v.server);
  }
  AddServerFlags(command, v.server);
  AddTlsFlags(command, v.server.tls);
  command.add_flag("--await-gateway", v.server.awaits_gateway,
                   "Keep /ready at 503 until a gateway has found this model in every stage");
  command.add_flag("--await-successor", v.server.awaits_successor,
                   "After SIGTERM, serve on while a gateway has no other replica of this stage, "
                   "for up to --drain-seconds");
  return [&] { return ServeStage(v.server, kKind, v.model); };
}

// For a command whose options so far all concern the model that it would load. Returns a check that
// the flags name either a model or a server.
std::function<absl::Status()> AddRemoteFlags(CLI::App& command, Values& v) {
  CLI::Option* model = command.get_option("--model")->required(false);
  const std::vector<CLI::Option*> local =
      command.get_options([&](CLI::Option* each) { return each != model; });
  command.add_option(
      "--url", v.remote.url,
      "A running server to use, such as localhost:8080, in place of loading a model");
  command.add_option("--api-key", v.remote.api_key, "The API key for the server in --url");
  // The options are gone by the time that the command runs. A variable may be meant for a server
  // that is started from the same shell, so only a typed flag is a mistake.
  const auto misplaced = std::make_shared<std::string>();
  command.final_callback([local, misplaced] {
    for (const CLI::Option* option : local) {
      const bool is_typed = option->count() > 0 &&
                            std::getenv(VariableOf(option->get_single_name()).c_str()) == nullptr;
      if (is_typed) *misplaced = option->get_name();
    }
  });
  return [&v, misplaced] {
    if (v.remote.url.empty()) {
      return v.model.model.empty() ? Invalid("--model is required, or --url for a running server")
                                   : absl::OkStatus();
    }
    v.remote.model = v.model.model;
    return misplaced->empty()
               ? absl::OkStatus()
               : Invalid("%s cannot be used with --url; give it to the server", *misplaced);
  };
}

Run DefineChat(CLI::App& command, Values& v) {
  AddModelFlags(command, v.model);
  const auto check = AddRemoteFlags(command, v);
  AddChatFlags(command, v.chat);
  return [&v, check]() -> absl::Status {
    RETURN_IF_ERROR(check());
    return Chat(v.model, v.remote, v.chat);
  };
}

Run DefineTranscribe(CLI::App& command, Values& v) {
  AddModelFlags(command, v.model);
  AddTranscriptionOptions(command, v.transcribe.options);
  const auto check = AddRemoteFlags(command, v);
  AddTranscribeFlags(command, v.transcribe);
  return [&v, check]() -> absl::Status {
    RETURN_IF_ERROR(check());
    if (v.transcribe.live) return TranscribeLive(v.model, v.remote, v.transcribe);
    if (v.transcribe.files.empty()) return Invalid("name the files to transcribe, or give --live");
    if (v.transcribe.raw_rate) return Invalid("--rate is only for --live");
    return Transcribe(v.model, v.remote, v.transcribe);
  };
}

Run DefineTrace(CLI::App& command, Values& v) {
  AddModelFlags(command, v.model);
  AddTraceFlags(command, v.trace);
  return [&] { return Trace(v.model, v.trace); };
}

Run DefineInspect(CLI::App& command, Values& v) {
  AddModelName(command, v.model.model, /*required=*/false);
  command.add_option("MODEL", v.model.model, "The model to describe, in place of --model");
  AddModelOptions(command, v.model);
  return
      [&] { return v.model.model.empty() ? Invalid("name a model to inspect") : Inspect(v.model); };
}

Run DefineDownload(CLI::App& command, Values& v) {
  AddModelName(command, v.model.model);
  return [&] { return Download(v.model.model); };
}

Run DefineModels(CLI::App& /*command*/, Values& /*v*/) { return ListModels; }

Run DefineOutline(CLI::App& /*command*/, Values& /*v*/) { return Outline; }

constexpr Subcommand kSubcommands[] = {
    {"serve", "Run all four services in one process", WithValues<DefineServe>},
    {"chat", "Print a reply, or converse if given no message", WithValues<DefineChat>},
    {"transcribe", "Write down what recordings say", WithValues<DefineTranscribe>},
    {"inspect", "Describe a model without loading it", WithValues<DefineInspect>},
    {"download", "Fetch a model and print its path", WithValues<DefineDownload>},
    {"models", "List the models in the cache, with their sizes", WithValues<DefineModels>},
    {"trace", "Record every intermediate of one request", WithValues<DefineTrace>},
    {"outline", "Show the tools of each request on standard input as a model sees them",
     WithValues<DefineOutline>},
    kBench,
    kSelfTest,
    {"gateway", "Serve the API from media, encoder and decoder replicas",
     WithValues<DefineGateway>},
    {"media", "Turn files into features, for gateways",
     WithValues<DefineStage<host::StageKind::kMedia>>},
    {"encoder", "Run the audio and vision towers, for gateways",
     WithValues<DefineStage<host::StageKind::kEncoder>>},
    {"decoder", "Run the backbone, for gateways",
     WithValues<DefineStage<host::StageKind::kDecoder>>},
};

}  // namespace
}  // namespace plexus::cli

int main(int argc, char** argv) {
  // gRPC's threads outlive main, and would use what OpenSSL frees at exit. Only its first call
  // can turn that off.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return plexus::cli::RunProgram(plexus::cli::kSubcommands, argc, argv);
}
