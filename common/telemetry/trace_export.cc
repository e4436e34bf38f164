#include "common/telemetry/trace_export.h"

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/base/environment.h"
#include "common/telemetry/log.h"
#include "opentelemetry/exporters/otlp/otlp_grpc_exporter_factory.h"
#include "opentelemetry/exporters/otlp/otlp_http_exporter_factory.h"
#include "opentelemetry/sdk/common/global_log_handler.h"
#include "opentelemetry/sdk/resource/resource_detector.h"
#include "opentelemetry/sdk/trace/batch_span_processor_factory.h"
#include "opentelemetry/sdk/trace/batch_span_processor_options.h"
#include "opentelemetry/sdk/trace/samplers/parent.h"
#include "opentelemetry/sdk/trace/samplers/trace_id_ratio.h"
#include "opentelemetry/sdk/trace/tracer_provider.h"
#include "opentelemetry/trace/provider.h"

namespace plexus {
namespace {

namespace otlp = opentelemetry::exporter::otlp;
namespace sdk = opentelemetry::sdk;

std::shared_ptr<sdk::trace::TracerProvider>& Provider() {
  static absl::NoDestructor<std::shared_ptr<sdk::trace::TracerProvider>> provider;
  return *provider;
}

// A collector that is down would otherwise get a line for every span.
class OnceAMinute : public sdk::common::internal_log::LogHandler {
  void Handle(sdk::common::internal_log::LogLevel /*level*/, const char* /*file*/, int /*line*/,
              const char* message, const sdk::common::AttributeMap& /*more*/) noexcept override {
    const int64_t minute = absl::ToUnixSeconds(absl::Now()) / 60;
    if (last_minute_.exchange(minute) == minute) return;
    Log(LogLevel::kWarning, absl::StrCat("Traces: ", absl::NullSafeStringView(message)));
  }

  std::atomic<int64_t> last_minute_ = 0;
};

absl::StatusOr<std::unique_ptr<sdk::trace::SpanExporter>> MakeExporter() {
  const std::string protocol = EnvironmentValue(
      {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"}, "http/protobuf");
  if (protocol == "grpc") return otlp::OtlpGrpcExporterFactory::Create();
  if (protocol == "http/protobuf" || protocol == "http/json") {
    return otlp::OtlpHttpExporterFactory::Create();
  }
  return Invalid("OTEL_EXPORTER_OTLP_PROTOCOL is %s, but must be grpc, http/protobuf or http/json",
                 protocol);
}

// The library does not read these two variables.
absl::StatusOr<std::unique_ptr<sdk::trace::Sampler>> MakeSampler() {
  const std::string whole = EnvironmentValue({"OTEL_TRACES_SAMPLER"}, "parentbased_always_on");
  std::string_view name = whole;
  const bool follows_parent = absl::ConsumePrefix(&name, "parentbased_");
  double share = name == "always_off" ? 0 : 1;
  if (name == "traceidratio") {
    const std::string text = EnvironmentValue({"OTEL_TRACES_SAMPLER_ARG"}, "1");
    if (!absl::SimpleAtod(text, &share) || !(share >= 0 && share <= 1)) {
      return Invalid("OTEL_TRACES_SAMPLER_ARG is %s, but must be from 0 to 1", text);
    }
  } else if (name != "always_on" && name != "always_off") {
    return Invalid(
        "OTEL_TRACES_SAMPLER is %s, but must be always_on, always_off or traceidratio, perhaps "
        "after parentbased_",
        whole);
  }
  auto sampler = std::make_unique<sdk::trace::TraceIdRatioBasedSampler>(share);
  if (!follows_parent) return sampler;
  return std::make_unique<sdk::trace::ParentBasedSampler>(std::move(sampler));
}

sdk::resource::Resource ResourceOf(std::string_view service) {
  const sdk::resource::Resource given = sdk::resource::OTELResourceDetector().Detect();
  if (given.GetAttributes().contains("service.name")) return sdk::resource::Resource::Create({});
  const std::string name = absl::StrCat("plexus-", service);
  return sdk::resource::Resource::Create({{"service.name", name}});
}

}  // namespace

absl::Status StartTraceExport(std::string_view service) {
  if (EnvironmentValue({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"})
          .empty() ||
      EnvironmentValue({"OTEL_TRACES_EXPORTER"}) == "none" ||
      absl::EqualsIgnoreCase(EnvironmentValue({"OTEL_SDK_DISABLED"}), "true")) {
    return absl::OkStatus();
  }
  sdk::common::internal_log::GlobalLogHandler::SetLogHandler(
      std::shared_ptr<sdk::common::internal_log::LogHandler>(std::make_shared<OnceAMinute>()));
  ASSIGN_OR_RETURN(auto sampler, MakeSampler());
  ASSIGN_OR_RETURN(auto exporter, MakeExporter());
  Provider() = std::make_shared<sdk::trace::TracerProvider>(
      sdk::trace::BatchSpanProcessorFactory::Create(std::move(exporter), {}), ResourceOf(service),
      std::move(sampler));
  opentelemetry::trace::Provider::SetTracerProvider(
      std::shared_ptr<opentelemetry::trace::TracerProvider>(Provider()));
  return absl::OkStatus();
}

bool StopTraceExport() {
  if (!Provider()) return true;
  // The library's own time-out does not cover an export that has begun.
  std::packaged_task<void()> stop([] { Provider()->Shutdown(); });
  const std::future<void> stopped = stop.get_future();
  std::thread(std::move(stop)).detach();
  return stopped.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
}

}  // namespace plexus
