#include "common/base/utf8.h"

#include <random>

#include "gtest/gtest.h"

namespace plexus {
namespace {

TEST(Utf8Test, HoldsBytesUntilTheCharacterIsWhole) {
  Utf8Assembler assembler;
  EXPECT_EQ(assembler.Append("a\xEA"), "a");
  EXPECT_EQ(assembler.Append("\xB9"), "");
  EXPECT_EQ(assembler.Append("\xB0"), "깰");
  EXPECT_EQ(assembler.Finish(), "");
}

TEST(Utf8Test, ReplacesEachMaximalInvalidPart) {
  EXPECT_EQ(ToValidUtf8("\xF0\x9F\x98z"), "�z");
  EXPECT_EQ(ToValidUtf8("\xC0\xAF"), "��");       // Overlong.
  EXPECT_EQ(ToValidUtf8("\xED\xA0\x80"), "���");  // A surrogate.
  EXPECT_EQ(ToValidUtf8("é€😀\xE2\x82"), "é€😀�");
}

TEST(Utf8Test, AnyDivisionOfTheBytesGivesTheSameValidText) {
  std::mt19937 random(1);
  const std::string alphabet = "aé€😀\xFF";
  for (int round = 0; round < 500; ++round) {
    std::string bytes;
    std::string joined;
    Utf8Assembler assembler;
    for (int i = 0; i < 8; ++i) {
      const std::string piece = alphabet.substr(random() % alphabet.size(), random() % 4);
      bytes += piece;
      joined += assembler.Append(piece);
      ASSERT_TRUE(IsValidUtf8(joined));
    }
    ASSERT_EQ(joined + assembler.Finish(), ToValidUtf8(bytes));
  }
}

}  // namespace
}  // namespace plexus
