#include <iostream>

#include "absl/strings/ascii.h"
#include "services/cli/commands.h"
#include "services/gateway/api/openai/chat_options.h"
#include "services/gateway/prompt/jinja/json.h"
#include "services/gateway/prompt/jinja/text.h"
#include "services/gateway/prompt/shown_schemas.h"

namespace plexus::cli {
namespace {

absl::StatusOr<std::vector<jinja::Value>> DeclaredTools(std::string_view request) {
  simdjson::dom::parser parser;
  ASSIGN_OR_RETURN(const auto body, gateway::JsonField::ParseObject(request, parser));
  ASSIGN_OR_RETURN(const auto options, gateway::ParseChatOptions(body));
  return gateway::DeclareTools(options.tools);
}

absl::Status PrintMember(std::string key, jinja::Value value) {
  const jinja::Arguments defaults{.positional = std::vector(4, jinja::Value::None())};
  ASSIGN_OR_RETURN(
      const jinja::Value json,
      jinja::ToJson(jinja::Value::Map({{std::move(key), std::move(value)}}), defaults));
  std::cout << json.text().view() << '\n' << std::flush;
  return absl::OkStatus();
}

}  // namespace

absl::Status Outline() {
  int refused = 0;
  for (std::string line; std::getline(std::cin, line);) {
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    if (auto tools = DeclaredTools(line); tools.ok()) {
      RETURN_IF_ERROR(PrintMember("tools", jinja::Value::List(*std::move(tools))));
    } else {
      ++refused;
      RETURN_IF_ERROR(
          PrintMember("error", jinja::Value::Untrusted(std::string(tools.status().message()))));
    }
  }
  if (refused == 0) return absl::OkStatus();
  return Invalid("%d of the lines had an error; each must be a whole chat request", refused);
}

}  // namespace plexus::cli
