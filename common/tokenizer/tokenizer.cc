#include "common/tokenizer/tokenizer.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_replace.h"
#include "common/base/utf8.h"
#include "common/tokenizer/added_tokens.h"
#include "common/tokenizer/bpe.h"
#include "common/tokenizer/byte_tokens.h"
#include "common/tokenizer/json_spec.h"
#include "common/tokenizer/normalizer.h"
#include "common/tokenizer/pre_tokenizer.h"
#include "common/tokenizer/spec.h"
#include "common/tokenizer/vocabulary.h"

namespace plexus {
namespace {

absl::Status CheckId(std::string_view role, TokenId id, int size) {
  if (id >= 0 && id < size) return absl::OkStatus();
  return Invalid("%s has id %d, but the vocabulary has %d tokens", role, id, size);
}

absl::Status CheckIds(const TokenizerSpec& spec) {
  for (const TokenizerSpec::AddedToken& token : spec.added_tokens) {
    RETURN_IF_ERROR(CheckId("an added token", token.id, spec.tokens.size()));
  }
  for (const TokenId id : spec.prompt_prefix) {
    RETURN_IF_ERROR(CheckId("the token before a prompt", id, spec.tokens.size()));
  }
  return absl::OkStatus();
}

// Marks the control tokens in both. A named one becomes an added token, as only those reach it.
void MarkControlTokens(std::span<const std::string> named,
                       std::vector<TokenizerSpec::AddedToken>& added, Vocabulary& vocabulary) {
  for (const std::string& spelling : named) {
    const std::optional<TokenId> id = vocabulary.Find(spelling);
    if (!id) continue;
    vocabulary.MarkControl(*id);
    if (std::ranges::count(added, *id, &TokenizerSpec::AddedToken::id) == 0) {
      added.push_back({.id = *id});
    }
  }
  for (const TokenizerSpec::AddedToken& token : added) {
    if (token.control) vocabulary.MarkControl(token.id);
  }
  for (TokenizerSpec::AddedToken& token : added) token.control = vocabulary.IsControl(token.id);
}

std::string DecodeToken(const TokenizerSpec::Decoding& decoding, std::string_view spelling) {
  if (const auto byte = decoding.byte_tokens ? FromByteToken(spelling) : std::nullopt) {
    return {static_cast<char>(*byte)};
  }
  std::string text(spelling);
  for (const TokenizerSpec::Replace& replace : decoding.replacements) {
    absl::StrReplaceAll({{replace.from, replace.to}}, &text);
  }
  // An added token may be written as it is, outside the alphabet.
  return decoding.byte_alphabet ? FromByteAlphabet(text).value_or(text) : text;
}

absl::StatusOr<FlaggedText> Flag(const MarkedText& marked) {
  if (!IsValidUtf8(marked.text)) return Invalid("the text is not valid UTF-8");
  FlaggedText flagged{marked.text, std::vector<bool>(marked.text.size())};
  for (const auto [begin, end] : marked.untrusted) {
    if (begin > end || end > marked.text.size()) {
      return Invalid("the untrusted range [%d, %d) is not within the text's %d bytes", begin, end,
                     marked.text.size());
    }
    std::fill(flagged.untrusted.begin() + begin, flagged.untrusted.begin() + end, true);
  }
  return flagged;
}

FlaggedText Slice(const FlaggedText& whole, ByteRange range) {
  return {whole.text.substr(range.begin, range.end - range.begin),
          {whole.untrusted.begin() + range.begin, whole.untrusted.begin() + range.end}};
}

}  // namespace

struct Tokenizer::Parts {
  std::unique_ptr<const Vocabulary> vocabulary;
  AddedTokens raw_tokens;
  std::vector<TokenizerSpec::NormalizerStep> normalizer;
  AddedTokens normalized_tokens;
  PreTokenizer pre_tokenizer;
  Bpe bpe;
  StringList bytes;
  std::vector<TokenId> prompt_prefix;
};

absl::StatusOr<std::unique_ptr<const Tokenizer>> Tokenizer::FromJson(
    std::string_view json, std::span<const std::string> control_tokens) {
  ASSIGN_OR_RETURN(TokenizerSpec spec, ParseTokenizerJson(json));
  return FromSpec(std::move(spec), control_tokens);
}

absl::StatusOr<std::unique_ptr<const Tokenizer>> Tokenizer::FromSpec(
    TokenizerSpec spec, std::span<const std::string> control_tokens) {
  RETURN_IF_ERROR(CheckIds(spec));
  ASSIGN_OR_RETURN(PreTokenizer pre_tokenizer,
                   At("pre_tokenizer", PreTokenizer::Create(spec.pre_tokenizer)));
  auto vocabulary = std::make_unique<Vocabulary>(std::move(spec.tokens));
  MarkControlTokens(control_tokens, spec.added_tokens, *vocabulary);
  ASSIGN_OR_RETURN(Bpe bpe, Bpe::Create(spec, *vocabulary));

  auto parts = std::make_unique<Parts>(Parts{.vocabulary = std::move(vocabulary),
                                             .normalizer = std::move(spec.normalizer),
                                             .pre_tokenizer = std::move(pre_tokenizer),
                                             .bpe = std::move(bpe),
                                             .prompt_prefix = std::move(spec.prompt_prefix)});
  const Vocabulary& tokens = *parts->vocabulary;
  for (const TokenizerSpec::AddedToken& token : spec.added_tokens) {
    const std::string_view spelling = tokens.Spelling(token.id);
    if (token.normalized) {
      const FlaggedText text{std::string(spelling), std::vector<bool>(spelling.size())};
      parts->normalized_tokens.Add(Normalize(parts->normalizer, text).text, token);
    } else {
      parts->raw_tokens.Add(spelling, token);
    }
  }
  for (TokenId id = 0; id < tokens.size(); ++id) {
    parts->bytes.Add(tokens.IsControl(id) ? "" : DecodeToken(spec.decoding, tokens.Spelling(id)));
  }
  return absl::WrapUnique<const Tokenizer>(new Tokenizer(std::move(parts)));
}

Tokenizer::Tokenizer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Tokenizer::~Tokenizer() = default;

absl::StatusOr<std::vector<TokenId>> Tokenizer::Encode(const MarkedText& text) const {
  ASSIGN_OR_RETURN(const FlaggedText raw, Flag(text));
  std::vector<TokenId> ids;
  Bpe::Scratch scratch;
  const auto encode_word = [&](std::string_view word) {
    return parts_->bpe.Encode(word, scratch, ids);
  };
  const auto encode_stretch = [&](ByteRange stretch) {
    const FlaggedText normalized = Normalize(parts_->normalizer, Slice(raw, stretch));
    return parts_->normalized_tokens.Extract(normalized, ids, [&](ByteRange piece) {
      return parts_->pre_tokenizer.ForEachWord(
          std::string_view(normalized.text).substr(piece.begin, piece.end - piece.begin),
          /*first=*/stretch.begin == 0 && piece.begin == 0, encode_word);
    });
  };
  RETURN_IF_ERROR(parts_->raw_tokens.Extract(raw, ids, encode_stretch));
  return ids;
}

std::span<const TokenId> Tokenizer::prompt_prefix() const { return parts_->prompt_prefix; }

std::string_view Tokenizer::Bytes(TokenId id) const {
  return parts_->vocabulary->Has(id) ? parts_->bytes[id] : "";
}

std::string_view Tokenizer::Spelling(TokenId id) const {
  return parts_->vocabulary->Has(id) ? parts_->vocabulary->Spelling(id) : "";
}

std::optional<TokenId> Tokenizer::Find(std::string_view spelling) const {
  return parts_->vocabulary->Find(spelling);
}

bool Tokenizer::IsControl(TokenId id) const {
  return parts_->vocabulary->Has(id) && parts_->vocabulary->IsControl(id);
}

int Tokenizer::size() const { return parts_->vocabulary->size(); }

}  // namespace plexus
