#pragma once

#include <string>
#include <string_view>

namespace plexus {

// The character at the start of some bytes.
struct Utf8Char {
  enum State {
    kValid,
    kTruncated,  // The bytes end in what more bytes could make a character.
    kInvalid,
  };
  State state;
  int length;           // At least 1. If not valid, the bytes that one U+FFFD replaces.
  char32_t code_point;  // U+FFFD if not valid.
};

constexpr bool StartsUtf8Char(char byte) { return (byte & 0xC0) != 0x80; }

// `bytes` must not be empty.
Utf8Char DecodeUtf8(std::string_view bytes);

void AppendUtf8(char32_t code_point, std::string& text);

bool IsValidUtf8(std::string_view bytes);

// Replaces what is not UTF-8 by U+FFFD, as Python's `errors="replace"` does.
std::string ToValidUtf8(std::string_view bytes);

// Turns a stream of bytes into a stream of whole characters. However the bytes are divided, the
// pieces join to ToValidUtf8() of them all.
class Utf8Assembler {
 public:
  // Returns the characters that `bytes` completes, and holds back an unfinished one.
  std::string Append(std::string_view bytes);

  // Returns U+FFFD if the stream ended within a character.
  std::string Finish();

 private:
  std::string pending_;
};

}  // namespace plexus
