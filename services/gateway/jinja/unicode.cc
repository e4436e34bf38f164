#include "services/gateway/jinja/unicode.h"

#include <algorithm>
#include <clocale>
#include <cwctype>
#include <utility>

#include "common/base/utf8.h"

namespace plexus::jinja {
namespace {

using Range = std::pair<char32_t, char32_t>;

constexpr Range kSpaces[] = {{0x09, 0x0D},     {0x1C, 0x20},     {0x85, 0x85},     {0xA0, 0xA0},
                             {0x1680, 0x1680}, {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F},
                             {0x205F, 0x205F}, {0x3000, 0x3000}};

// Controls, format characters and private use.
constexpr Range kInvisible[] = {
    {0x00, 0x1F},       {0x7F, 0x9F},       {0xAD, 0xAD},       {0x600, 0x605},
    {0x61C, 0x61C},     {0x6DD, 0x6DD},     {0x70F, 0x70F},     {0x890, 0x891},
    {0x8E2, 0x8E2},     {0x180E, 0x180E},   {0x200B, 0x200F},   {0x202A, 0x202E},
    {0x2060, 0x206F},   {0xE000, 0xF8FF},   {0xFEFF, 0xFEFF},   {0xFFF0, 0xFFFB},
    {0xFFFE, 0xFFFF},   {0x110BD, 0x110BD}, {0x110CD, 0x110CD}, {0x13430, 0x1343F},
    {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A}, {0xE0000, 0xE00FF}, {0xE01F0, 0x10FFFF}};

bool InRanges(const auto& ranges, char32_t c) {
  const auto range = std::ranges::lower_bound(ranges, c, {}, &Range::second);
  return range != std::end(ranges) && range->first <= c;
}

locale_t Locale() {
  static const locale_t locale = [] {
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return utf8 != nullptr ? utf8 : newlocale(LC_CTYPE_MASK, "C", nullptr);
  }();
  return locale;
}

std::string Encode(char32_t c) {
  std::string bytes;
  AppendUtf8(c, bytes);
  return bytes;
}

}  // namespace

bool IsSpace(char32_t c) { return InRanges(kSpaces, c); }

bool IsPrintable(char32_t c) { return c == ' ' || !(IsSpace(c) || InRanges(kInvisible, c)); }

bool IsCased(char32_t c) { return iswupper_l(c, Locale()) != 0 || iswlower_l(c, Locale()) != 0; }

std::string ToUpper(char32_t c) { return c == U'ß' ? "SS" : Encode(towupper_l(c, Locale())); }

std::string ToLower(char32_t c) { return c == U'İ' ? "i\u0307" : Encode(towlower_l(c, Locale())); }

}  // namespace plexus::jinja
