#include "common/grammar/guide.h"

#include <string>

#include "tests/support/status.h"

namespace plexus::grammar {
namespace {

using testing::ElementsAre;
using Kind = Node::Kind;

constexpr TokenId kStop = 0;
constexpr std::string_view kTokens[] = {"", "a", "b", "ab", "aab", "[", "]", "a", "<mark>", "c"};

Node Text(std::string bytes) { return {Kind::kText, std::move(bytes)}; }
Node All(std::vector<NodeId> items) { return {.kind = Kind::kSequence, .items = std::move(items)}; }
Node Any(std::vector<NodeId> items) { return {.kind = Kind::kChoice, .items = std::move(items)}; }
Node Repeat(NodeId item, int min, int max) {
  return {.kind = Kind::kRepeat, .items = {item}, .min = min, .max = max};
}

class GuideTest : public testing::Test {
 protected:
  static StringList Tokens() {
    StringList tokens;
    for (const std::string_view token : kTokens) tokens.Add(token);
    return tokens;
  }

  // The tokens that may follow `reply`.
  absl::StatusOr<std::vector<TokenId>> After(const Grammar& grammar,
                                             const std::vector<TokenId>& reply,
                                             std::string_view salt = "") {
    RETURN_IF_ERROR(Validate(grammar, std::size(kTokens)));
    Guide guide(grammar, {&kStop, 1}, salt, index_, cache_);
    for (const TokenId id : reply) {
      RETURN_IF_ERROR(guide.NextMask().status());
      RETURN_IF_ERROR(guide.Accept(id));
    }
    ASSIGN_OR_RETURN(const auto mask, guide.NextMask());
    std::vector<TokenId> allowed;
    for (TokenId id = 0; id < 32; ++id) {
      if (((*mask)[0] >> id & 1) != 0) allowed.push_back(id);
    }
    return allowed;
  }

  const TokenIndex index_{Tokens()};
  MaskCache cache_{4096};
};

TEST_F(GuideTest, AllowsTokensThatSpanNodesAndStopsOnlyAtTheEnd) {
  const Grammar grammar{{All({1, 3}), Repeat(2, 1, 2), Text("a"), Text("b")}};
  EXPECT_THAT(After(grammar, {}), IsOkAndHolds(ElementsAre(1, 3, 4, 7)));
  EXPECT_THAT(After(grammar, {1}), IsOkAndHolds(ElementsAre(1, 2, 3, 7)));
  EXPECT_THAT(After(grammar, {1, 7}), IsOkAndHolds(ElementsAre(2)));
  EXPECT_THAT(After(grammar, {4}), IsOkAndHolds(ElementsAre(kStop)));
  EXPECT_THAT(After(grammar, {2}), IsInvalid("does not allow the token 2"));
}

TEST_F(GuideTest, ATokenThatTheGrammarNamesIsNeverText) {
  const Grammar grammar{{All({1, 2}),
                         {.kind = Kind::kToken, .token = 8},
                         Repeat(3, 0, kUnbounded),
                         {Kind::kByte, "<z"}}};
  EXPECT_THAT(After(grammar, {}), IsOkAndHolds(ElementsAre(8)));
  EXPECT_THAT(After(grammar, {8}), IsOkAndHolds(ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 9)));
}

TEST_F(GuideTest, FollowsTwoReadingsAtEachOfManyDepths) {
  // value = "c" | "[" value "a" | "[" value "b"
  const Grammar grammar{
      {Any({1, 2, 3}), Text("c"), All({4, 0, 5}), All({4, 0, 6}), Text("["), Text("a"), Text("b")}};
  std::vector<TokenId> reply(3000, 5);
  reply.push_back(9);
  reply.insert(reply.end(), 1499, 3);
  EXPECT_THAT(After(grammar, reply), IsOkAndHolds(ElementsAre(1, 2, 3, 7)));
  reply.push_back(3);
  EXPECT_THAT(After(grammar, reply), IsOkAndHolds(ElementsAre(kStop)));
}

TEST_F(GuideTest, KeepsMasksWithinTheBoundAndApartBySalt) {
  const Grammar counted{{Repeat(1, 0, 5000), Text("a")}};
  ASSERT_OK(After(counted, {}));
  const int64_t one = cache_.bytes();
  ASSERT_OK(After(counted, {}));
  EXPECT_EQ(cache_.bytes(), one);
  ASSERT_OK(After(counted, {}, "another"));
  EXPECT_EQ(cache_.bytes(), 2 * one);
  EXPECT_THAT(After(counted, std::vector<TokenId>(5000, 1)), IsOkAndHolds(ElementsAre(kStop)));
  EXPECT_LE(cache_.bytes(), 4096);
}

TEST_F(GuideTest, RefusesGrammarsThatCannotBeFollowed) {
  EXPECT_THAT(After({}, {}), IsInvalid("0 nodes"));
  EXPECT_THAT(After({{All({1})}}, {}), IsInvalid("grammar.nodes[0]", "node 1"));
  EXPECT_THAT(After({{Repeat(0, 2, 1)}}, {}), IsInvalid("min <= max"));
  EXPECT_THAT(After({{{Kind::kByte, "a"}}}, {}), IsInvalid("without an end"));
  EXPECT_THAT(After({{{.kind = Kind::kToken, .token = 10}}}, {}), IsInvalid("token 10"));
  EXPECT_THAT(After({{Text("z")}}, {}), IsInvalid("no token"));
  EXPECT_THAT(After({{All({0, 1}), Text("a")}}, {}), IsInvalid("too many alternatives"));
}

}  // namespace
}  // namespace plexus::grammar
