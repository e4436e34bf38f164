#include "common/base/utf8.h"

#include <cstdint>
#include <utility>

namespace plexus {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

}  // namespace

Utf8Char DecodeUtf8(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {Utf8Char::kValid, 1, lead};
  if (lead < 0xC2 || lead > 0xF4) return {Utf8Char::kInvalid, 1, kReplacement};

  const int length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code_point = lead & (0x7F >> length);
  for (int i = 1; i < length; ++i) {
    if (std::cmp_equal(i, bytes.size())) return {Utf8Char::kTruncated, i, kReplacement};
    const auto next = static_cast<uint8_t>(bytes[i]);
    if (next < low || next > high) return {Utf8Char::kInvalid, i, kReplacement};
    code_point = code_point << 6 | (next & 0x3F);
    low = 0x80;
    high = 0xBF;
  }
  return {Utf8Char::kValid, length, code_point};
}

void AppendUtf8(char32_t code_point, std::string& text) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  const int trailing = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xFF80 >> trailing) | (code_point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((code_point >> (6 * i)) & 0x3F));
  }
}

bool IsValidUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const Utf8Char next = DecodeUtf8(bytes);
    if (next.state != Utf8Char::kValid) return false;
    bytes.remove_prefix(next.length);
  }
  return true;
}

std::string ToValidUtf8(std::string_view bytes) {
  Utf8Assembler assembler;
  const std::string whole = assembler.Append(bytes);
  return whole + assembler.Finish();
}

std::string Utf8Assembler::Append(std::string_view bytes) {
  pending_ += bytes;
  std::string_view rest = pending_;
  std::string text;
  while (!rest.empty()) {
    const Utf8Char next = DecodeUtf8(rest);
    if (next.state == Utf8Char::kTruncated) break;
    AppendUtf8(next.code_point, text);
    rest.remove_prefix(next.length);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

std::string Utf8Assembler::Finish() {
  std::string text;
  if (!std::exchange(pending_, {}).empty()) AppendUtf8(kReplacement, text);
  return text;
}

}  // namespace plexus
