#include "common/tokenizer/normalizer.h"

#include <unicode/edits.h>
#include <unicode/normalizer2.h>

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/log/check.h"

namespace plexus {
namespace {

FlaggedText Apply(const TokenizerSpec::Replace& replace, const FlaggedText& in) {
  FlaggedText out;
  const std::string_view text = in.text;
  for (size_t position = 0; position < text.size();) {
    if (text[position] != replace.from.front() ||
        !text.substr(position).starts_with(replace.from)) {
      out.text.push_back(text[position]);
      out.untrusted.push_back(in.untrusted[position++]);
      continue;
    }
    const auto flags = in.untrusted.begin() + position;
    out.text.append(replace.to);
    out.untrusted.resize(out.text.size(),
                         std::any_of(flags, flags + replace.from.size(), std::identity()));
    position += replace.from.size();
  }
  return out;
}

FlaggedText Apply(const TokenizerSpec::Prepend& prepend, FlaggedText text) {
  if (text.text.empty()) return text;
  text.text.insert(0, prepend.prefix);
  text.untrusted.insert(text.untrusted.begin(), prepend.prefix.size(), bool{text.untrusted[0]});
  return text;
}

FlaggedText Apply(const TokenizerSpec::Compose& /*step*/, const FlaggedText& in) {
  FlaggedText out;
  UErrorCode error = U_ZERO_ERROR;
  const icu::Normalizer2* composer = icu::Normalizer2::getNFCInstance(error);
  CHECK(U_SUCCESS(error)) << u_errorName(error);
  icu::StringByteSink sink(&out.text);
  icu::Edits edits;
  composer->normalizeUTF8(/*options=*/0, in.text, sink, &edits, error);
  for (icu::Edits::Iterator edit = edits.getCoarseIterator(); edit.next(error) != 0;) {
    const auto first = in.untrusted.begin() + edit.sourceIndex();
    const auto last = first + edit.oldLength();
    if (edit.hasChange() != 0) {
      out.untrusted.insert(out.untrusted.end(), edit.newLength(),
                           std::any_of(first, last, std::identity()));
    } else {
      out.untrusted.insert(out.untrusted.end(), first, last);
    }
  }
  CHECK(U_SUCCESS(error)) << u_errorName(error);
  return out;
}

}  // namespace

FlaggedText Normalize(std::span<const TokenizerSpec::NormalizerStep> steps, FlaggedText text) {
  for (const TokenizerSpec::NormalizerStep& step : steps) {
    text = std::visit([&](const auto& edit) { return Apply(edit, std::move(text)); }, step);
  }
  return text;
}

}  // namespace plexus
