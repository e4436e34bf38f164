#include <chrono>
#include <functional>
#include <utility>

#include "services/gateway/fetch/fetch.h"
#include "services/gateway/openai/exchange.h"
#include "services/gateway/openai/model_names.h"
#include "services/gateway/openai/requests.h"
#include "services/gateway/openai/responses.h"

namespace plexus::gateway {
namespace {

absl::StatusOr<ApiRequest> Read(Endpoint endpoint, const Exchange& exchange) {
  const GatewayOptions& options = exchange.options;
  const std::chrono::milliseconds time(static_cast<int64_t>(options.fetch_seconds * 1000));
  MediaFetcher fetcher(options.media_hosts, options.max_body, time, exchange.caller.stop);
  ASSIGN_OR_RETURN(ApiRequest parsed,
                   ParseRequest(endpoint, exchange.request.body,
                                std::bind_front(&MediaFetcher::Fetch, &fetcher)));
  RETURN_IF_ERROR(CheckModelName(parsed.model, exchange.pipeline.model().name, options.aliases));
  return parsed;
}

absl::Status Complete(Endpoint endpoint, const Exchange& exchange) {
  ASSIGN_OR_RETURN(ApiRequest parsed, Read(endpoint, exchange));
  const Pipeline& pipeline = exchange.pipeline;
  ReplyFormatter formatter(endpoint, parsed, pipeline.model().name);
  if (parsed.stream) {
    EventStream stream(exchange.responder);
    return pipeline.Run(std::move(parsed.request), exchange.caller,
                        [&](const Reply& piece) { stream.Write(formatter.Events(piece)); });
  }
  std::vector<Reply> choices(parsed.request.choices);
  RETURN_IF_ERROR(pipeline.Run(std::move(parsed.request), exchange.caller,
                               [&](const Reply& piece) { choices[piece.choice].Append(piece); }));
  exchange.responder.Send(JsonResponse(200, formatter.Whole(choices)));
  return absl::OkStatus();
}

}  // namespace

absl::Status ServeChat(const Exchange& exchange) { return Complete(Endpoint::kChat, exchange); }

absl::Status ServeCompletion(const Exchange& exchange) {
  return Complete(Endpoint::kCompletions, exchange);
}

absl::Status ServeTokenize(const Exchange& exchange) {
  ASSIGN_OR_RETURN(ApiRequest parsed, Read(Endpoint::kTokenize, exchange));
  const Pipeline& pipeline = exchange.pipeline;
  ASSIGN_OR_RETURN(const std::vector<TokenId> ids,
                   pipeline.Tokenize(std::move(parsed.request), exchange.caller));
  const Tokenizer* speller = parsed.include_spellings ? &pipeline.tokenizer() : nullptr;
  exchange.responder.Send(JsonResponse(200, TokensJson(pipeline.model(), ids, speller)));
  return absl::OkStatus();
}

}  // namespace plexus::gateway
