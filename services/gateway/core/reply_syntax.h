// How a model marks its thoughts and its calls of tools.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/tokenizer/tokenizer.h"
#include "services/gateway/core/chat_template.h"
#include "services/gateway/core/stages.h"

namespace plexus::gateway {

// A thought is `open`, `label`, its text, and `close`.
struct ThoughtMarks {
  TokenId open = 0;
  TokenId close = 0;
  std::string_view label;
};

// A call is `open`, kCallPrefix, the name, the arguments in braces, and `close`. Strings stand
// between two of `quote`. After its last call, the model ends its reply with `end`.
struct CallMarks {
  TokenId open = 0;
  TokenId close = 0;
  TokenId quote = 0;
  TokenId end = 0;
};

inline constexpr std::string_view kCallPrefix = "call:";

// What one reply may hold beside text.
struct ReplyForm {
  std::optional<ThoughtMarks> thought;
  // Whether the model is expected to think. If not, a grammar leaves it no room to.
  bool thinks = false;
  // Whether the prompt has opened the thought, label and all.
  bool begins_in_thought = false;
  std::optional<CallMarks> calls;
};

// What a checkpoint's template and tokenizer provide for. Thread-safe.
class ReplySyntax {
 public:
  // That of a model without a template.
  ReplySyntax() = default;
  ReplySyntax(const ModelInfo& model, const Tokenizer& tokenizer, const ChatTemplate& chat);

  // Refuses what the model cannot do, naming the field.
  absl::Status Check(const Conversation& conversation, const ChatOptions& options,
                     std::string_view model_name) const;

  ReplyForm FormOf(const ChatOptions& options, std::span<const TokenId> prompt,
                   const Tokenizer& tokenizer) const;

 private:
  std::optional<ThoughtMarks> thought_;
  bool thinks_by_default_ = false;
  std::optional<CallMarks> calls_;
  bool declares_tools_ = false;
};

}  // namespace plexus::gateway
