#include "services/diagnostics/self_test.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/file.h"
#include "services/diagnostics/kernel_rates.h"
#include "services/diagnostics/random_model.h"
#include "services/diagnostics/workload.h"

namespace plexus::diagnostics {
namespace {

// The root mean square of the differences from the CPU's `exact`, as a share of the spread of its
// results. A fault gives about 1.
constexpr double kExactError = 1e-3;
constexpr double kFastError = 0.1;

absl::Status RunOperationSuite(const DeviceOptions& device) {
  std::string program = InstallFolder() / "bin" / "backend_test";
  if (IsAbsent(program))
    return Invalid("%s is missing; tools/build backend_test makes it", program);
  std::string settings[] = {"PLEXUS_DEVICE=" + device.name.ToString(),
                            "PLEXUS_CUDA_PLUGIN=" + device.cuda_plugin, "GTEST_BRIEF=1"};
  // The first of a name counts.
  std::vector<char*> variables;
  for (std::string& setting : settings) variables.push_back(setting.data());
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);

  char* const arguments[] = {program.data(), nullptr};
  std::fflush(stdout);
  pid_t child = 0;
  if (const int error =
          posix_spawn(&child, arguments[0], nullptr, nullptr, arguments, variables.data())) {
    return absl::ErrnoToStatus(error, absl::StrCat("cannot run ", program));
  }
  int ending = 0;
  if (waitpid(child, &ending, 0) == child && ending == 0) return absl::OkStatus();
  return absl::InternalError("some tests failed");
}

// What a model makes of fixed inputs, by the name of the part.
using Outputs = std::vector<std::pair<std::string, std::vector<float>>>;

// Every reply is forced, so that two devices go on with the same tokens.
absl::StatusOr<std::vector<float>> ReplyLogprobs(const Model& model, Backend& backend) {
  constexpr int kPrompts[] = {70, 3, 33, 1, 17};
  constexpr int kReply = 6;
  ASSIGN_OR_RETURN(const auto engine, LoadEngine(model, backend, {.step_tokens = 64},
                                                 std::ssize(kPrompts), kPrompts[0] + kReply));
  std::vector<decoder::Request> requests;
  for (const int length : kPrompts) {
    decoder::Request& request = requests.emplace_back(RandomRequest(model, length, kReply, length));
    request.sampling = {.top_logprobs = 0, .allowed_ids = {request.prompt.front()}};
  }
  ASSIGN_OR_RETURN(const auto replies, Generate(*engine, std::move(requests)));
  std::vector<float> logprobs;
  for (const Reply& reply : replies) {
    for (const TimedToken& each : reply) logprobs.push_back(each.token.logprob);
  }
  return logprobs;
}

absl::StatusOr<Outputs> RunModel(Model model, DeviceOptions options, Precision precision) {
  model.options.precision = options.precision = precision;
  ASSIGN_OR_RETURN(const OpenedDevice device, OpenDevice(options));
  Outputs outputs;
  const auto next = [&](const char* part) -> auto& { return outputs.emplace_back(part, 0).second; };
  ASSIGN_OR_RETURN(next("text"), ReplyLogprobs(model, *device.backend));
  ASSIGN_OR_RETURN(const auto towers, encoder::Encoder::Load(model, *device.backend, nullptr));
  if (model.audio() != nullptr) {
    ASSIGN_OR_RETURN(const encoder::Item clip, RandomClip(model, *towers, /*seconds=*/1.5));
    ASSIGN_OR_RETURN(next("audio"), Encode(*towers, clip));
  }
  if (model.vision() != nullptr) {
    ASSIGN_OR_RETURN(const encoder::Item image, RandomImage(model, *towers, /*budget=*/20));
    ASSIGN_OR_RETURN(next("image"), Encode(*towers, image));
  }
  return outputs;
}

double Difference(const std::vector<float>& actual, const std::vector<float>& expected) {
  double mean = 0;
  for (const float value : expected) mean += value / static_cast<double>(expected.size());
  double error = 0;
  double spread = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    spread += std::pow(expected[i] - mean, 2);
  }
  return std::sqrt(error / spread);
}

absl::Status CheckModel(const Model& model, const DeviceOptions& device) {
  DeviceOptions cpu = device;
  cpu.name = {DeviceName::Kind::kCpu};
  ASSIGN_OR_RETURN(const Outputs expected, RunModel(model, cpu, Precision::kExact));
  absl::Status status;
  for (const Precision precision : {Precision::kExact, Precision::kFast}) {
    const bool fast = precision == Precision::kFast;
    ASSIGN_OR_RETURN(const Outputs actual, RunModel(model, device, precision));
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::string name = absl::StrCat(expected[i].first, fast ? ", fast" : ", exact");
      const double difference = Difference(actual[i].second, expected[i].second);
      const bool passed = difference <= (fast ? kFastError : kExactError);
      absl::PrintF("%-30s%-14s%8.1e  %s\n", model.path.filename().string(), name, difference,
                   passed ? "ok" : "FAILED");
      if (!passed) status.Update(absl::InternalError(absl::StrCat(name, " differs from the CPU")));
    }
  }
  return status;
}

absl::Status CheckModels(const DeviceOptions& device, const std::optional<Model>& own) {
  std::vector<Model> models;
  ASSIGN_OR_RETURN(models.emplace_back(),
                   RandomModel("gemma-4-small", {.quantization = Quantization::kQ4}));
  ASSIGN_OR_RETURN(models.emplace_back(), RandomModel("gemma-3n-small", {}));
  if (own) models.push_back(*own);
  absl::Status status;
  for (const Model& model : models)
    status.Update(At(model.path.string(), CheckModel(model, device)));
  return status;
}

absl::Status TimeKernels(Backend& backend, bool quick) {
  KernelTimer timer(backend, quick);
  ASSIGN_OR_RETURN(const Ceilings ceilings, timer.FindCeilings());
  absl::PrintF("Ceilings: %.1f GB/s, %s; %.0f GOP/s, in the largest products\n",
               ceilings.bytes_per_second / 1e9,
               backend.Facts().bytes_per_second > 0 ? "as rated" : "in a copy",
               ceilings.operations_per_second(DType::kBF16) / 1e9);
  return timer.PrintAll(ceilings);
}

}  // namespace

absl::Status SelfTest(const SelfTestOptions& options) {
  // If the start-up check fails the suite can still say more, so only a missing device ends this.
  const absl::StatusOr<OpenedDevice> opened = OpenDevice(options.device);
  if (!opened.ok() && !absl::IsInternal(opened.status())) return opened.status();
  absl::PrintF("%s\n", opened.ok() ? opened->announcement : opened.status().message());
  DeviceOptions device = options.device;
  device.name.kind = opened.ok() ? opened->name.kind : DeviceName::Kind::kCuda;

  std::vector<std::string> failures;
  if (!opened.ok()) failures.emplace_back("the start-up check failed");
  const auto run = [&](const char* title, absl::FunctionRef<absl::Status()> part) {
    absl::PrintF("\n== %s\n", title);
    if (const absl::Status status = At(title, part()); !status.ok()) {
      failures.emplace_back(status.message());
    }
  };
  if (options.operations) run("Operations", [&] { return RunOperationSuite(device); });
  if (opened.ok() && options.models)
    run("Models", [&] { return CheckModels(device, options.model); });
  if (opened.ok() && options.kernels) {
    run("Kernels", [&] { return TimeKernels(*opened->backend, options.quick); });
  }
  if (!failures.empty()) return absl::InternalError(absl::StrJoin(failures, "; "));
  absl::PrintF("\nThe self-test passed.\n");
  return absl::OkStatus();
}

}  // namespace plexus::diagnostics
