#include "services/gateway/core/reply_syntax.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "services/gateway/core/field_error.h"

namespace plexus::gateway {
namespace {

using jinja::Value;

struct ThoughtSpelling {
  std::string_view open;
  std::string_view close;
  std::string_view label;
};

// Gemma 4's and Qwen3's.
constexpr ThoughtSpelling kThoughts[] = {{"<|channel>", "<channel|>", "thought\n"},
                                         {"<think>", "</think>", "\n"}};

std::string Probe(const ChatTemplate& chat, const ChatOptions& options) {
  return chat.Render({{.role = Role::kUser, .parts = {"question"}}}, options)
      .value_or(MarkedText())
      .text;
}

bool DeclaresTools(const ChatTemplate& chat) {
  const Value function = Value::Map({{"name", Value::Untrusted("probe_tool")},
                                     {"description", Value::Untrusted("")},
                                     {"parameters", Value::Map({})}});
  const Value tool = Value::Map({{"type", Value::Untrusted("function")}, {"function", function}});
  return absl::StrContains(Probe(chat, {.tools = {{.declaration = tool}}}), "probe_tool");
}

std::optional<CallMarks> FindCallMarks(const ModelInfo& model, const Tokenizer& tokenizer) {
  bool complete = absl::StrContains(model.chat_template, "<|tool_call>");
  const auto find = [&](std::string_view spelling) {
    const TokenId id = tokenizer.Find(spelling).value_or(-1);
    complete &= tokenizer.IsControl(id);
    return id;
  };
  const CallMarks marks{find("<|tool_call>"), find("<tool_call|>"), find("<|\"|>"),
                        find("<|tool_response>")};
  return complete ? std::optional(marks) : std::nullopt;
}

// Gemma 4's template would leave such a result out.
absl::Status CheckResultsFollowCalls(const Conversation& conversation) {
  bool after_call = false;
  for (size_t i = 0; i < conversation.size(); ++i) {
    if (conversation[i].role != Role::kTool) {
      after_call = !conversation[i].tool_calls.empty();
    } else if (!after_call) {
      return InvalidField(absl::StrCat("messages[", i, "].role"),
                          "is tool, but the message follows none with tool_calls");
    }
  }
  return absl::OkStatus();
}

}  // namespace

ReplySyntax::ReplySyntax(const ModelInfo& model, const Tokenizer& tokenizer,
                         const ChatTemplate& chat)
    : declares_tools_(DeclaresTools(chat)) {
  if (declares_tools_) calls_ = FindCallMarks(model, tokenizer);
  const std::string thinking = Probe(chat, {.thinking = true});
  if (thinking == Probe(chat, {.thinking = false})) return;
  thinks_by_default_ = thinking == Probe(chat, {});
  for (const auto& [open, close, label] : kThoughts) {
    const std::optional<TokenId> open_id = tokenizer.Find(open);
    const std::optional<TokenId> close_id = tokenizer.Find(close);
    if (!thought_ && open_id && close_id) thought_ = {*open_id, *close_id, label};
  }
}

absl::Status ReplySyntax::Check(const Conversation& conversation, const ChatOptions& options,
                                std::string_view model_name) const {
  if (options.thinking.value_or(false) && !thought_) {
    return InvalidField(options.thinking_field, "the chat template of %s has no thinking",
                        model_name);
  }
  if (calls_) return CheckResultsFollowCalls(conversation);
  if (options.tools.empty()) return absl::OkStatus();
  return InvalidField("tools", "the chat template of %s has no tools%s", model_name,
                      declares_tools_ ? " in Gemma 4's syntax, the only one supported" : "");
}

ReplyForm ReplySyntax::FormOf(const ChatOptions& options, std::span<const TokenId> prompt,
                              const Tokenizer& tokenizer) const {
  ReplyForm form{.thought = thought_, .calls = options.tools.empty() ? std::nullopt : calls_};
  if (!thought_) return form;
  form.thinks = options.thinking.value_or(thinks_by_default_);
  std::string end;
  for (; !prompt.empty() && prompt.back() != thought_->open;
       prompt = prompt.first(prompt.size() - 1)) {
    const std::string_view bytes = tokenizer.Bytes(prompt.back());
    end.insert(0, bytes);
    if (bytes.empty() || !thought_->label.ends_with(end)) return form;
  }
  form.begins_in_thought = !prompt.empty() && end == thought_->label;
  return form;
}

}  // namespace plexus::gateway
