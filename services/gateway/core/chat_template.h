#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/marked_text.h"
#include "common/base/status.h"
#include "services/gateway/core/request.h"
#include "services/gateway/jinja/template.h"

namespace plexus::gateway {

// A checkpoint's chat template, and the variables that transformers would give it. Thread-safe.
class ChatTemplate {
 public:
  // `special_tokens` holds spellings by name, such as "bos_token".
  static absl::StatusOr<ChatTemplate> Parse(std::string_view source,
                                            std::map<std::string, std::string> special_tokens);

  // The prompt for the assistant's next turn, with all that the client wrote marked as untrusted.
  //
  // Many templates know only strings as content, and would garble or drop a list of parts. For
  // those, a message's texts are joined by line breaks.
  absl::StatusOr<MarkedText> Render(const Conversation& conversation,
                                    const ChatOptions& options = {}) const;

 private:
  // What becomes of text beside calls, in the turn that the reply continues.
  enum class Preamble { kKept, kSeparate, kLeftOut };

  ChatTemplate(jinja::Template program, std::map<std::string, std::string> special_tokens);

  bool RendersParts(Role role) const;
  Preamble FindPreamble() const;
  jinja::Value ToValue(const Conversation& conversation) const;
  jinja::Value Content(const Message& message) const;
  jinja::Value ToValue(const Message& message) const;

  jinja::Template program_;
  std::map<std::string, std::string> special_tokens_;
  bool system_takes_parts_ = true;
  bool others_take_parts_ = true;
  Preamble preamble_ = Preamble::kKept;
};

}  // namespace plexus::gateway
