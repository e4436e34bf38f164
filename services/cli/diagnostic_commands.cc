#include "services/cli/diagnostic_commands.h"

#include <algorithm>
#include <memory>

#include "services/cli/model_flags.h"
#include "services/cli/options.h"
#include "services/diagnostics/bench.h"
#include "services/diagnostics/random_model.h"
#include "services/diagnostics/self_test.h"

namespace plexus::cli {
namespace {

struct BenchFlags {
  host::ModelFlags model;
  std::string random;
  diagnostics::BenchOptions options;
  bool has_own_lengths = false;  // Whether --prompt-tokens was given.
};

absl::StatusOr<host::NamedModel> ChooseModel(const BenchFlags& flags) {
  if (flags.random.empty()) return host::FindModel(flags.model);
  ASSIGN_OR_RETURN(Model model, diagnostics::RandomModel(flags.random, flags.model.options));
  return host::NamedModel{flags.random + " with random weights", std::move(model)};
}

absl::Status Bench(const BenchFlags& flags) {
  // Of the two, --random is the one that is not left in the environment for other commands.
  if (flags.random.empty() && flags.model.model.empty()) return Invalid("pass --model or --random");
  ASSIGN_OR_RETURN(const OpenedDevice device, OpenDevice(host::DeviceOptionsOf(flags.model)));
  ASSIGN_OR_RETURN(const host::NamedModel named, ChooseModel(flags));
  absl::PrintF("%s\nModel: %s\n", device.announcement, named.name);
  diagnostics::BenchOptions options = flags.options;
  if (!flags.has_own_lengths) {
    const int longest = named.model.recipe.decoder.context_length - 1;
    for (int& tokens : options.prompt_tokens) tokens = std::min(tokens, longest);
  }
  return diagnostics::Bench(named.model, *device.backend, options);
}

struct SelfTestFlags {
  host::ModelFlags model;
  std::vector<std::string> only;
  bool quick = false;
};

absl::Status SelfTest(const SelfTestFlags& flags) {
  const auto wants = [&](const char* part) {
    return flags.only.empty() || std::ranges::count(flags.only, part) > 0;
  };
  diagnostics::SelfTestOptions options{.device = host::DeviceOptionsOf(flags.model),
                                       .operations = wants("operations"),
                                       .models = wants("models"),
                                       .kernels = wants("kernels"),
                                       .quick = flags.quick};
  if (!flags.model.model.empty()) {
    ASSIGN_OR_RETURN(host::NamedModel named, host::FindModel(flags.model));
    options.model = std::move(named.model);
  }
  return diagnostics::SelfTest(options);
}

CLI::Option* AddSizes(CLI::App& command, const char* name, std::vector<int>& values, int most,
                      const char* help) {
  return AddCount(command, name, values, 1, most, help)
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

}  // namespace

Action DefineBench(CLI::App& command) {
  const auto flags = std::make_shared<BenchFlags>();
  diagnostics::BenchOptions& options = flags->options;
  AddModelName(command, flags->model.model, /*required=*/false);
  command
      .add_option("--random", flags->random, "Instead, random BF16 weights of this model's size")
      ->transform(CLI::IsMember(diagnostics::RandomModelNames(), CLI::ignore_case));
  AddModelOptions(command, flags->model);
  AddDeviceFlags(command, flags->model);
  AddThreads(command, flags->model);
  AddStepTokens(command, options.limits);
  AddSizes(command, "--prompt-tokens", options.prompt_tokens, 1 << 20, "The lengths to prefill")
      ->each([&given = flags->has_own_lengths](const std::string&) { given = true; });
  AddSizes(command, "--depths", options.depths, 1 << 20,
           "The prompt lengths after which to time the decoding of one reply");
  AddSizes(command, "--streams", options.streams, 1024, "How many replies to decode at once");
  AddCount(command, "--reply-tokens", options.reply_tokens, 2, 1 << 16,
           "The length of each reply for --depths and --streams");
  AddSizes(command, "--clients", options.clients, 1024,
           "How many whole requests to time at once, their prompts included");
  AddCount(command, "--client-tokens", options.client_tokens, 2, 1 << 16,
           "The length of each prompt and of each reply for --clients");
  AddSizes(command, "--drafts", options.drafts, 15,
           "Instead, time --reply-tokens rounds of so many drafts, by a random drafter");
  AddCount(command, "--rounds", options.rounds, 1, 1000, "How many runs a figure is the median of");
  return {[flags] { return Bench(*flags); }};
}

Action DefineSelfTest(CLI::App& command) {
  const auto flags = std::make_shared<SelfTestFlags>();
  AddDeviceFlags(command, flags->model);
  AddThreads(command, flags->model);
  command.add_option("--model", flags->model.model, "A model to check beside the small ones");
  AddList(command, "--only", flags->only, "Which parts to run")
      ->check(CLI::IsMember({"device", "operations", "models", "kernels"}));
  command.add_flag("--quick", flags->quick, "Time kernels on operands too small to be a measure");
  return {[flags] { return SelfTest(*flags); }};
}

}  // namespace plexus::cli
