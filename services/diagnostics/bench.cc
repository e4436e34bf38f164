#include "services/diagnostics/bench.h"

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "services/diagnostics/workload.h"

namespace plexus::diagnostics {
namespace {

constexpr int kShortPrompt = 16;
constexpr int kClipSeconds = 30;

absl::Status PrintMedian(std::string_view name, std::string_view unit, int rounds,
                         absl::FunctionRef<absl::StatusOr<double>()> measure) {
  RETURN_IF_ERROR(measure().status());
  std::vector<double> figures(rounds);
  for (double& figure : figures) {
    ASSIGN_OR_RETURN(figure, measure());
  }
  std::ranges::sort(figures);
  absl::PrintF("%-30s%10.1f %s\n", name, figures[rounds / 2], unit);
  std::fflush(stdout);
  return absl::OkStatus();
}

absl::StatusOr<double> PrefillRate(const Model& model, decoder::Engine& engine, int tokens) {
  ASSIGN_OR_RETURN(const auto replies, Generate(engine, {RandomRequest(model, tokens, 1, 0)}));
  return tokens / replies[0][0].seconds;
}

// Counts from the last stream's first token, so that no prompt is timed.
absl::StatusOr<double> DecodeRate(const Model& model, decoder::Engine& engine, int streams,
                                  int tokens) {
  std::vector<decoder::Request> requests(streams);
  for (int i = 0; i < streams; ++i) requests[i] = RandomRequest(model, kShortPrompt, tokens, i);
  ASSIGN_OR_RETURN(const auto replies, Generate(engine, std::move(requests)));
  double start = 0;
  double end = 0;
  for (const Reply& reply : replies) {
    start = std::max(start, reply.front().seconds);
    end = std::max(end, reply.back().seconds);
  }
  int64_t count = 0;
  for (const Reply& reply : replies) {
    count += std::ranges::count_if(reply, [&](const TimedToken& t) { return t.seconds > start; });
  }
  return count / (end - start);
}

absl::Status BenchDecoder(const Model& model, Backend& backend, const BenchOptions& options) {
  const int prompt = std::ranges::max(options.prompt_tokens);
  ASSIGN_OR_RETURN(const auto engine,
                   LoadEngine(model, backend, options.limits, std::ranges::max(options.streams),
                              std::max(prompt + 1, kShortPrompt + options.reply_tokens)));
  // This captures the step of one row before any other.
  RETURN_IF_ERROR(DecodeRate(model, *engine, 1, 2).status());
  if (const DeviceFacts facts = backend.Facts(); facts.captured_launches > 0) {
    absl::PrintF("A decoded token takes %d launches, in one graph, and reads %.1f MB of weights\n",
                 facts.captured_launches, facts.captured_weight_bytes / 1e6);
  }
  for (const int tokens : options.prompt_tokens) {
    RETURN_IF_ERROR(PrintMedian(absl::StrCat("Prefill, ", tokens, " tokens"), "tokens/s",
                                options.rounds,
                                [&] { return PrefillRate(model, *engine, tokens); }));
  }
  for (const int streams : options.streams) {
    RETURN_IF_ERROR(PrintMedian(
        absl::StrCat("Decode, ", streams, streams == 1 ? " stream" : " streams"), "tokens/s",
        options.rounds, [&] { return DecodeRate(model, *engine, streams, options.reply_tokens); }));
  }
  return absl::OkStatus();
}

absl::Status BenchTowers(const Model& model, Backend& backend, int rounds) {
  ASSIGN_OR_RETURN(const auto towers, encoder::Encoder::Load(model, backend, nullptr));
  const auto print = [&](const char* kind, const encoder::Item& item) {
    return PrintMedian(absl::StrCat(kind, ", ", item.rows, " tokens"), "tokens/s", rounds,
                       [&]() -> absl::StatusOr<double> {
                         Stopwatch watch;
                         RETURN_IF_ERROR(Encode(*towers, item).status());
                         return item.rows / watch.Lap();
                       });
  };
  if (model.audio() != nullptr) {
    ASSIGN_OR_RETURN(const encoder::Item clip, RandomClip(model, *towers, kClipSeconds));
    RETURN_IF_ERROR(print("Audio tower", clip));
  }
  if (model.vision() != nullptr) {
    ASSIGN_OR_RETURN(const encoder::Item image,
                     RandomImage(model, *towers, model.vision()->image.default_budget));
    RETURN_IF_ERROR(print("Vision tower", image));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Bench(const Model& model, Backend& backend, const BenchOptions& options) {
  RETURN_IF_ERROR(BenchDecoder(model, backend, options));
  return BenchTowers(model, backend, options.rounds);
}

}  // namespace plexus::diagnostics
