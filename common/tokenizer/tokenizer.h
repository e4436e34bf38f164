#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/marked_text.h"
#include "common/base/status.h"
#include "common/base/token_id.h"

namespace plexus {

struct TokenizerSpec;

// Byte-pair encoding, with the ids that the `tokenizers` package gives. Thread-safe.
class Tokenizer {
 public:
  // Reads a tokenizer.json, refusing by name whatever it does not implement. The control tokens are
  // the added tokens marked special, and those spelled as one of `control_tokens`.
  static absl::StatusOr<std::unique_ptr<const Tokenizer>> FromJson(
      std::string_view json, std::span<const std::string> control_tokens = {});

  // The same, from a description that any file format can fill.
  static absl::StatusOr<std::unique_ptr<const Tokenizer>> FromSpec(
      TokenizerSpec spec, std::span<const std::string> control_tokens = {});

  ~Tokenizer();

  // Encodes UTF-8 text, adding no BOS. A control token is recognised only where none of its bytes
  // is untrusted; elsewhere its spelling is ordinary text. Takes about linear time.
  //
  // A character that the vocabulary cannot spell, even as bytes, becomes the unknown token. It is
  // an error if that is a control token, and is left out, as `tokenizers` does, if there is none.
  absl::StatusOr<std::vector<TokenId>> Encode(const MarkedText& text) const;

  // What tokenizer.json asks to have before a raw prompt: usually BOS or nothing.
  std::span<const TokenId> prompt_prefix() const;

  // The bytes that a token adds to a reply, which may be part of a character. Empty for a control
  // token, and for an id outside the vocabulary (models may have spare rows). A token's leading
  // space is always kept: a decoder's Strip or Metaspace removes one from the start of a whole
  // text, and a reply continues its prompt.
  std::string_view Bytes(TokenId id) const;

  // The token as the vocabulary writes it. Empty for an id outside the vocabulary.
  std::string_view Spelling(TokenId id) const;
  std::optional<TokenId> Find(std::string_view spelling) const;

  bool IsControl(TokenId id) const;
  int size() const;

 private:
  struct Parts;
  explicit Tokenizer(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace plexus
