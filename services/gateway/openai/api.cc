#include "services/gateway/openai/api.h"

#include <algorithm>
#include <ctime>
#include <string>
#include <utility>

#include "common/telemetry/metrics.h"
#include "services/gateway/core/field_error.h"
#include "services/gateway/openai/cors.h"
#include "services/gateway/openai/exchange.h"
#include "services/gateway/openai/model_names.h"
#include "services/gateway/openai/responses.h"
#include "services/gateway/playground/playground.h"

namespace plexus::gateway {
namespace {

absl::Status ListModels(const Exchange& exchange) {
  const ModelInfo& model = exchange.pipeline.model();
  exchange.responder.Send(
      JsonResponse(200, ModelListJson(model, exchange.options.aliases, exchange.start_time)));
  return absl::OkStatus();
}

constexpr std::string_view kModelPrefix = "/v1/models/";

absl::Status GetModel(const Exchange& exchange) {
  const ModelInfo& model = exchange.pipeline.model();
  const std::string name = exchange.request.path.substr(kModelPrefix.size());
  RETURN_IF_ERROR(CheckModelName(name, model.name, exchange.options.aliases));
  exchange.responder.Send(
      JsonResponse(200, ModelJson(model, name.empty() ? model.name : name, exchange.start_time)));
  return absl::OkStatus();
}

absl::Status Health(const Exchange& exchange) {
  exchange.responder.Send(JsonResponse(200, R"({"status":"ok"})"));
  return absl::OkStatus();
}

absl::Status Metrics(const Exchange& exchange) {
  exchange.responder.Send(
      {.headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
       .body = ScrapeMetrics()});
  return absl::OkStatus();
}

struct Route {
  std::string_view method;
  // A final slash stands for every path below.
  std::string_view path;
  absl::Status (*serve)(const Exchange&);

  bool Matches(std::string_view other) const {
    return path.ends_with('/') ? other.starts_with(path) : other == path;
  }
};

constexpr Route kRoutes[] = {
    {"POST", "/v1/chat/completions", ServeChat},
    {"POST", "/v1/completions", ServeCompletion},
    {"POST", "/v1/audio/transcriptions", ServeTranscription},
    {"POST", "/v1/audio/translations", ServeTranslation},
    {"GET", "/v1/models", ListModels},
    {"GET", kModelPrefix, GetModel},
    {"GET", "/health", Health},
    {"GET", "/metrics", Metrics},
};

// Null if there is none.
const Route* RouteOf(const http::Request& request) {
  const Route* route =
      std::ranges::find_if(kRoutes, [&](const Route& r) { return r.Matches(request.path); });
  return route == std::end(kRoutes) ? nullptr : route;
}

http::Response PlainError(int status, std::string_view message) {
  return JsonResponse(status, ErrorJson(status, message, std::nullopt));
}

http::Response With(const http::Headers& headers, http::Response response) {
  response.headers.insert(response.headers.end(), headers.begin(), headers.end());
  return response;
}

// Adds headers to whatever is sent.
class HeaderAdder : public http::Responder {
 public:
  HeaderAdder(http::Headers headers, http::Responder& inner)
      : headers_(std::move(headers)), inner_(inner) {}

  void Send(const http::Response& response) override { inner_.Send(With(headers_, response)); }
  void StartStream(const http::Response& response) override {
    inner_.StartStream(With(headers_, response));
  }
  void Write(std::string_view bytes) override { inner_.Write(bytes); }

 private:
  const http::Headers headers_;
  http::Responder& inner_;
};

}  // namespace

OpenAiApi::OpenAiApi(const PipelineSlot& pipeline, const GatewayOptions& options,
                     const ApiKeys& keys)
    : pipeline_(pipeline), options_(options), keys_(keys), start_time_(std::time(nullptr)) {}

void OpenAiApi::Handle(http::Request request, http::Responder& client) {
  HeaderAdder responder(CorsHeaders(options_.cors_origins, request), client);
  if (request.method == "GET") {
    if (const std::optional<http::Response> file = PlaygroundFile(request.path))
      return responder.Send(*file);
  }
  const Route* route = RouteOf(request);
  if (route == nullptr)
    return responder.Send(PlainError(404, "there is no route " + Quote(request.path)));
  const http::Headers allow = {{"Allow", std::string(route->method)}};
  if (request.method == "OPTIONS") return responder.Send({.headers = allow});
  if (request.method != route->method) {
    return responder.Send(With(
        allow, PlainError(405, absl::StrFormat("%s takes only %s", route->path, route->method))));
  }
  const absl::StatusOr<const Pipeline*> pipeline = pipeline_.Get();
  const absl::Status status =
      pipeline.ok() ? route->serve({**pipeline, options_, start_time_, request, responder})
                    : pipeline.status();
  if (!status.ok()) responder.Send(ErrorResponse(status));
}

std::optional<http::Response> OpenAiApi::Screen(const http::Request& head) {
  // A browser sends no key when it only asks whether it may call.
  if (!head.path.starts_with("/v1/") || head.method == "OPTIONS") return std::nullopt;
  const absl::Status allowed = keys_.Check(head.Header("authorization"));
  if (allowed.ok()) return std::nullopt;
  return With(CorsHeaders(options_.cors_origins, head), ErrorResponse(allowed));
}

bool OpenAiApi::IsUpload(const http::Request& head) {
  return head.method == "POST" && head.path.starts_with("/v1/audio/") && RouteOf(head) != nullptr;
}

http::Response OpenAiApi::Refusal(const http::Request& head, int status, std::string_view message) {
  return With(CorsHeaders(options_.cors_origins, head), PlainError(status, message));
}

}  // namespace plexus::gateway
