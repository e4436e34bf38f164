#include "common/tokenizer/pre_tokenizer.h"

#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/tokenizer/byte_tokens.h"

namespace plexus {

absl::StatusOr<PreTokenizer> PreTokenizer::Create(
    std::span<const TokenizerSpec::PreTokenizerStep> steps) {
  const auto compile =
      absl::Overload{[](const TokenizerSpec::Split& split) -> absl::StatusOr<Step> {
                       ASSIGN_OR_RETURN(Regex regex, Regex::Compile(split.pattern));
                       return Step(Split{std::move(regex), split.cut_before, split.cut_after});
                     },
                     [](const auto& other) -> absl::StatusOr<Step> { return Step(other); }};
  PreTokenizer result;
  for (const TokenizerSpec::PreTokenizerStep& step : steps) {
    ASSIGN_OR_RETURN(Step compiled, std::visit(compile, step));
    result.steps_.push_back(std::move(compiled));
  }
  return result;
}

absl::Status PreTokenizer::RunFrom(size_t step, std::string_view piece, bool first,
                                   WordVisitor visit) const {
  if (piece.empty()) return absl::OkStatus();
  if (step == steps_.size()) return visit(piece);
  const auto next = [&](std::string_view text) { return RunFrom(step + 1, text, first, visit); };
  const auto run = absl::Overload{
      [&](const TokenizerSpec::Replace& replace) {
        return next(absl::StrReplaceAll(piece, {{replace.from, replace.to}}));
      },
      [&](const TokenizerSpec::EnsurePrefix& ensure) {
        const bool keep = piece.starts_with(ensure.prefix) || (ensure.first_piece_only && !first);
        return keep ? next(piece) : next(absl::StrCat(ensure.prefix, piece));
      },
      [&](const Split&) { return RunSplit(step, piece, first, visit); },
      [&](TokenizerSpec::ByteAlphabet) { return next(ToByteAlphabet(piece)); }};
  return std::visit(run, steps_[step]);
}

absl::Status PreTokenizer::RunSplit(size_t step, std::string_view piece, bool first,
                                    WordVisitor visit) const {
  const Split& split = std::get<Split>(steps_[step]);
  size_t done = 0;
  const auto cut = [&](size_t end) {
    const size_t begin = std::exchange(done, end);
    return RunFrom(step + 1, piece.substr(begin, end - begin), first && begin == 0, visit);
  };
  RETURN_IF_ERROR(split.regex.ForEachMatch(piece, [&](size_t begin, size_t end) -> absl::Status {
    if (split.cut_before) {
      RETURN_IF_ERROR(cut(begin));
    }
    return split.cut_after ? cut(end) : absl::OkStatus();
  }));
  return cut(piece.size());
}

}  // namespace plexus
