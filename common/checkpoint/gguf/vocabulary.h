#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/checkpoint/gguf/file.h"
#include "common/checkpoint/text_assets.h"

namespace plexus::gguf {

// GGUF's numbers for the types of tokens.
enum class TokenType { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

// A file's tokens, by id.
struct Vocabulary {
  static absl::StatusOr<Vocabulary> Read(const GgufFile& file);

  int size() const { return std::ssize(tokens); }
  std::optional<TokenId> Find(std::string_view spelling) const;

  // Puts a control token at `id`, which is past the end, and unused ones before it.
  void AddControl(TokenId id, std::string_view spelling);

  std::vector<std::string> tokens;
  std::vector<TokenType> types;
  // How many of them the file has.
  int stored = 0;
};

// What the file says about text, and what its family's tokenizer_config.json and
// generation_config.json would add: the names of the markers, and the tokens that end a reply.
absl::StatusOr<TextAssets> ReadTextAssets(const GgufFile& file, Vocabulary vocabulary);

}  // namespace plexus::gguf
