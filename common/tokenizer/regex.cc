#include "common/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "common/tokenizer/quote.h"

namespace plexus {
namespace {

// The backtracking steps allowed for one match.
constexpr size_t kBaseSteps = 1'000'000;
constexpr size_t kStepsPerByte = 16;

PCRE2_SPTR Units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string ErrorText(int code) {
  std::array<char, 256> text{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
  return text.data();
}

// PCRE2's \s takes in U+180E, which Unicode and the `tokenizers` package do not count as space.
std::string WithUnicodeSpaces(std::string_view pattern) {
  std::string result;
  while (!pattern.empty()) {
    const std::string_view item = pattern.substr(0, pattern.front() == '\\' ? 2 : 1);
    pattern.remove_prefix(item.size());
    if (item == "\\s") {
      result += "\\p{White_Space}";
    } else if (item == "\\S") {
      result += "\\P{White_Space}";
    } else {
      result += item;
    }
  }
  return result;
}

}  // namespace

Regex::Regex(pcre2_code* code) : code_(code, pcre2_code_free) {}

absl::StatusOr<Regex> Regex::Compile(std::string_view pattern) {
  const std::string source = WithUnicodeSpaces(pattern);
  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  PCRE2_SIZE offset = 0;
  Regex regex(pcre2_compile(Units(source), source.size(), kOptions, &error, &offset, nullptr));
  if (!regex.code_) {
    return Invalid("the pattern %s is malformed: %s", QuoteSpelling(pattern), ErrorText(error));
  }
  uint32_t matches_empty = 0;
  pcre2_pattern_info(regex.code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) {
    return Invalid("the pattern %s can match the empty string, which is not supported",
                   QuoteSpelling(pattern));
  }
  // Where the system forbids generated code this fails, and PCRE2 interprets the pattern instead.
  pcre2_jit_compile(regex.code_.get(), PCRE2_JIT_COMPLETE);
  return regex;
}

absl::Status Regex::ForEachMatch(
    std::string_view text, absl::FunctionRef<absl::Status(size_t begin, size_t end)> visit) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!match || !context) return absl::ResourceExhaustedError("no memory to split the text");
  pcre2_set_match_limit(context.get(),
                        std::min<size_t>(kBaseSteps + kStepsPerByte * text.size(), UINT32_MAX));

  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
  for (size_t position = 0; position < text.size(); position = bounds[1]) {
    // Checking the rest of the text again for every match would take quadratic time.
    const int result = pcre2_match(code_.get(), Units(text), text.size(), position,
                                   PCRE2_NO_UTF_CHECK, match.get(), context.get());
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) {
      return Invalid("the tokenizer's pattern cannot split this text: %s", ErrorText(result));
    }
    RETURN_IF_ERROR(visit(bounds[0], bounds[1]));
  }
  return absl::OkStatus();
}

}  // namespace plexus
