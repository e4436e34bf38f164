#include "services/gateway/transcription/instruction.h"

#include <unicode/locid.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/utf8.h"
#include "services/gateway/core/field_error.h"

namespace plexus::gateway {
namespace {

constexpr size_t kMaxLanguageBytes = 35;

// ICU gives back what it does not know as a code, which leaves a name as it is.
std::string DisplayName(const std::string& language) {
  icu::UnicodeString name;
  icu::Locale(language.c_str()).getDisplayLanguage(icu::Locale::getEnglish(), name);
  std::string text;
  name.toUTF8String(text);
  if (text.empty()) return language;
  text.front() = absl::ascii_toupper(text.front());
  return text;
}

}  // namespace

std::string LanguageName(const std::string& language) {
  return absl::AsciiStrToLower(DisplayName(language));
}

absl::StatusOr<std::string> Instruction(const TranscriptionOptions& options,
                                        const TranscriptionRequest& request) {
  const std::string& language = request.language;
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == ' ';
  };
  if (language.size() > kMaxLanguageBytes || !std::ranges::all_of(language, is_plain)) {
    return InvalidField("language", "is %s, but must be a code such as \"de\"", Quote(language));
  }
  if (!IsValidUtf8(request.prompt)) return InvalidField("prompt", "is not valid UTF-8");
  std::string text = absl::StrReplaceAll(
      request.translate ? options.translate_instruction : options.transcribe_instruction,
      {{"{language}", language.empty() ? "its original language" : DisplayName(language)}});
  if (!request.prompt.empty()) {
    absl::StrAppend(
        &text, "\nFollow the spelling and style of this, without repeating it: ", request.prompt);
  }
  return text;
}

}  // namespace plexus::gateway
