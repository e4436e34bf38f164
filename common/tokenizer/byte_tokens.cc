#include "common/tokenizer/byte_tokens.h"

#include <array>
#include <charconv>

#include "absl/strings/str_format.h"
#include "common/base/utf8.h"

namespace plexus {
namespace {

// Bytes that print in Latin-1 stand for themselves, and the 68 others follow from U+0100.
constexpr std::array<char32_t, 256> kCharacters = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool prints = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = prints ? byte : spare++;
  }
  return characters;
}();

constexpr std::array<int, 256 + 68> kBytes = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[kCharacters[byte]] = byte;
  return bytes;
}();

}  // namespace

std::string ToByteAlphabet(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) AppendUtf8(kCharacters[static_cast<uint8_t>(byte)], text);
  return text;
}

std::optional<std::string> FromByteAlphabet(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const Utf8Char next = DecodeUtf8(text);
    if (next.code_point >= kBytes.size() || kBytes[next.code_point] < 0) return std::nullopt;
    bytes.push_back(static_cast<char>(kBytes[next.code_point]));
    text.remove_prefix(next.length);
  }
  return bytes;
}

std::string ToByteToken(uint8_t byte) { return absl::StrFormat("<0x%02X>", byte); }

std::optional<uint8_t> FromByteToken(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) {
    return std::nullopt;
  }
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) {
    return std::nullopt;
  }
  return byte;
}

}  // namespace plexus
