#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/token_id.h"
#include "common/tokenizer/string_list.h"

namespace plexus {

// What a tokenizer does, as plain data and apart from any file format. All its strings are UTF-8.
//
// Text is cut at added tokens. What lies between them is normalised, cut at normalised added
// tokens and pre-tokenised into words, and each word is merged on its own.
struct TokenizerSpec {
  // A token that is found in the text by its spelling, before any merging.
  struct AddedToken {
    TokenId id = 0;
    bool control = false;
    bool normalized = false;   // Looked for after normalisation, with its spelling normalised too.
    bool strip_left = false;   // Takes in the white space before it.
    bool strip_right = false;  // Takes in the white space after it.
  };

  // Replaces every `from`, which is not empty.
  struct Replace {
    std::string from;
    std::string to;
  };
  // Puts `prefix` before every piece.
  struct Prepend {
    std::string prefix;
  };
  // Puts `prefix` before a piece that does not start with it.
  struct EnsurePrefix {
    std::string prefix;
    bool first_piece_only = false;
  };
  // Cuts at the matches of a regular expression.
  struct Split {
    std::string pattern;
    bool cut_before = true;
    bool cut_after = true;
  };
  // Writes each byte as one character of GPT-2's alphabet.
  struct ByteAlphabet {};
  // Unicode's canonical composition, NFC.
  struct Compose {};

  using NormalizerStep = std::variant<Replace, Prepend, Compose>;
  using PreTokenizerStep = std::variant<Replace, EnsurePrefix, Split, ByteAlphabet>;

  // How a token's spelling becomes the bytes of a reply.
  struct Decoding {
    std::vector<Replace> replacements;
    bool byte_tokens = false;    // "<0x41>" is the byte 0x41.
    bool byte_alphabet = false;  // Undoes ByteAlphabet.
  };

  StringList tokens;  // By id, with the added tokens.
  std::vector<AddedToken> added_tokens;
  // Merge i joins merge_lefts[i] to merge_rights[i]. Earlier merges go first.
  StringList merge_lefts;
  StringList merge_rights;
  // In place of merges, one for each token: the pair that makes the best token is joined first.
  std::vector<float> scores;

  bool byte_fallback = false;  // A character that is no token is spelled in "<0x41>" tokens.
  bool ignore_merges = false;  // A word that is a token is taken whole.
  std::optional<std::string> unknown_token;
  bool fuse_unknown = false;  // A run of unknown characters gives one token.

  std::vector<NormalizerStep> normalizer;
  std::vector<PreTokenizerStep> pre_tokenizer;
  Decoding decoding;
  std::vector<TokenId> prompt_prefix;
};

}  // namespace plexus
