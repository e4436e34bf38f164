#include "services/gateway/core/chat_template.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace plexus::gateway {
namespace {

using jinja::Value;
using Entries = std::vector<std::pair<std::string, Value>>;

Value PartValue(const Part& part) {
  if (const auto* file = std::get_if<MediaFile>(&part)) {
    return Value::Map({{"type", Value::Trusted(std::string(ModalityName(file->modality)))}});
  }
  return Value::Map(
      {{"type", Value::Trusted("text")}, {"text", Value::Untrusted(std::get<std::string>(part))}});
}

bool HasContent(const Part& part) {
  const auto* text = std::get_if<std::string>(&part);
  return text == nullptr || !text->empty();
}

Value CallValue(const ToolCall& call) {
  const Value function =
      Value::Map({{"name", Value::Untrusted(call.name)}, {"arguments", call.arguments}});
  return Value::Map({{"id", Value::Untrusted(call.id)},
                     {"type", Value::Trusted("function")},
                     {"function", function}});
}

template <typename Item, typename Convert>
Value ListOf(const std::vector<Item>& items, const Convert& convert) {
  std::vector<Value> values;
  values.reserve(items.size());
  for (const Item& item : items) values.push_back(convert(item));
  return Value::List(std::move(values));
}

}  // namespace

ChatTemplate::ChatTemplate(jinja::Template program,
                           std::map<std::string, std::string> special_tokens)
    : program_(std::move(program)), special_tokens_(std::move(special_tokens)) {}

absl::StatusOr<ChatTemplate> ChatTemplate::Parse(
    std::string_view source, std::map<std::string, std::string> special_tokens) {
  ASSIGN_OR_RETURN(jinja::Template program, jinja::Template::Parse(source));
  ChatTemplate result(std::move(program), std::move(special_tokens));
  result.system_takes_parts_ = result.RendersParts(Role::kSystem);
  result.others_take_parts_ = result.RendersParts(Role::kUser);
  result.preamble_ = result.FindPreamble();
  return result;
}

absl::StatusOr<MarkedText> ChatTemplate::Render(const Conversation& conversation,
                                                const ChatOptions& options) const {
  const auto declaration = [](const Tool& tool) { return tool.declaration; };
  Entries variables = {
      {"messages", ToValue(conversation)},
      {"add_generation_prompt", Value::Bool(true)},
      {"tools", options.tools.empty() ? Value::None() : ListOf(options.tools, declaration)},
      {"documents", Value::None()},
  };
  variables.insert(variables.end(), options.variables.begin(), options.variables.end());
  if (options.thinking) variables.emplace_back("enable_thinking", Value::Bool(*options.thinking));
  for (const auto& [name, spelling] : special_tokens_) {
    variables.emplace_back(name, Value::Trusted(spelling));
  }
  return program_.Render(Value::Map(std::move(variables)));
}

// Tries a message of two texts. Both must come out, and not within a printed list.
bool ChatTemplate::RendersParts(Role role) const {
  Conversation probe = {{.role = role, .parts = {"first-part", "second-part"}}};
  if (role != Role::kUser) probe.push_back({.role = Role::kUser, .parts = {"question"}});
  const absl::StatusOr<MarkedText> rendered = Render(probe);
  if (!rendered.ok()) return false;
  const std::string& text = rendered->text;
  return absl::StrContains(text, "first-part") && absl::StrContains(text, "second-part") &&
         !absl::StrContains(text, "'first-part'") && !absl::StrContains(text, "\"first-part\"");
}

// Gemma 4's templates put the text after the results and end the turn, so that no reply can follow.
ChatTemplate::Preamble ChatTemplate::FindPreamble() const {
  const std::vector<ToolCall> calls = {{.id = "1", .name = "f", .arguments = Value::Map({})}};
  const auto render = [&](Conversation messages) {
    messages.insert(messages.begin(), {.role = Role::kUser, .parts = {"question"}});
    messages.back().tool_calls = calls;
    messages.push_back({.role = Role::kTool, .parts = {"the-result"}, .tool_call_id = "1"});
    return Render(messages).value_or(MarkedText()).text;
  };
  const Message text = {.role = Role::kAssistant, .parts = {"the-text"}};
  const Message bare = {.role = Role::kAssistant};
  const std::string together = render({text});
  const size_t place = together.find("the-text");
  if (place == std::string::npos || place < together.find("the-result")) return Preamble::kKept;
  const bool joins =
      absl::StrReplaceAll(render({text, bare}), {{"the-text", ""}}) == render({bare});
  return joins ? Preamble::kSeparate : Preamble::kLeftOut;
}

Value ChatTemplate::ToValue(const Conversation& conversation) const {
  const auto open_turn =
      std::ranges::find(conversation.rbegin(), conversation.rend(), Role::kUser, &Message::role);
  std::vector<Value> values;
  for (auto message = conversation.begin(); message != conversation.end(); ++message) {
    if (preamble_ == Preamble::kKept || message < open_turn.base() || message->tool_calls.empty()) {
      values.push_back(ToValue(*message));
      continue;
    }
    Message calls = *message;
    const Message text = {.role = calls.role, .parts = std::exchange(calls.parts, {})};
    if (preamble_ == Preamble::kSeparate && std::ranges::any_of(text.parts, HasContent)) {
      values.push_back(ToValue(text));
    }
    values.push_back(ToValue(calls));
  }
  return Value::List(std::move(values));
}

Value ChatTemplate::Content(const Message& message) const {
  std::vector<std::string_view> texts;
  for (const Part& part : message.parts) {
    if (const auto* text = std::get_if<std::string>(&part)) texts.push_back(*text);
  }
  const bool has_media = texts.size() < message.parts.size();
  const bool takes_parts = message.role == Role::kSystem ? system_takes_parts_ : others_take_parts_;
  if (has_media || (texts.size() > 1 && takes_parts)) return ListOf(message.parts, PartValue);
  return Value::Untrusted(absl::StrJoin(texts, "\n"));
}

Value ChatTemplate::ToValue(const Message& message) const {
  Entries entries = {{"role", Value::Trusted(std::string(RoleName(message.role)))},
                     {"content", Content(message)}};
  if (!message.tool_calls.empty()) {
    entries.emplace_back("tool_calls", ListOf(message.tool_calls, CallValue));
  }
  if (message.role == Role::kTool) {
    entries.emplace_back("tool_call_id", Value::Untrusted(message.tool_call_id));
  }
  if (!message.name.empty()) entries.emplace_back("name", Value::Untrusted(message.name));
  if (!message.reasoning.empty()) {
    for (const char* key : {"reasoning", "reasoning_content"}) {
      entries.emplace_back(key, Value::Untrusted(message.reasoning));
    }
  }
  return Value::Map(std::move(entries));
}

}  // namespace plexus::gateway
