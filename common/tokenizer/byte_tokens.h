// The two ways in which vocabularies write raw bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace plexus {

// GPT-2's alphabet, which has one printable character for each byte.
std::string ToByteAlphabet(std::string_view bytes);
std::optional<std::string> FromByteAlphabet(std::string_view text);

// SentencePiece's byte tokens, such as "<0x0A>".
std::string ToByteToken(uint8_t byte);
std::optional<uint8_t> FromByteToken(std::string_view spelling);

}  // namespace plexus
