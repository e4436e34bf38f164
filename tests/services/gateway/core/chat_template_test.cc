#include "services/gateway/core/chat_template.h"

#include "tests/support/status.h"

namespace plexus::gateway {
namespace {

std::string Render(std::string_view source, const Conversation& conversation) {
  return ChatTemplate::Parse(source, {}).value().Render(conversation).value().text;
}

TEST(ChatTemplateTest, MarksWhatTheClientWrote) {
  ASSERT_OK_AND_ASSIGN(
      const ChatTemplate chat,
      ChatTemplate::Parse("{{ bos_token + messages[0].role + messages[0].content }}!",
                          {{"bos_token", "<s>"}}));
  EXPECT_THAT(chat.Render({{Role::kUser, {"Hi"}}}),
              IsOkAndHolds(MarkedText{"<s>userHi!", {{7, 9}}}));
}

TEST(ChatTemplateTest, JoinsTextsForATemplateThatKnowsOnlyStrings) {
  const Conversation conversation = {{Role::kUser, {"a", "b"}}};
  EXPECT_EQ(Render("{{ '>' + messages[0].content }}", conversation), ">a\nb");
  EXPECT_EQ(Render("{{ messages[0].content }}", conversation), "a\nb");
}

TEST(ChatTemplateTest, KeepsPartsOnlyForTheRolesThatRenderThemAll) {
  constexpr std::string_view kSource =
      "{% for m in messages %}{% if m.content is string %}{{ m.content }}"
      "{% elif m.role == 'system' %}{{ m.content[0].text }}"
      "{% else %}{% for p in m.content %}[{{ p.text }}]{% endfor %}{% endif %}{% endfor %}";
  EXPECT_EQ(Render(kSource, {{Role::kSystem, {"a", "b"}}, {Role::kUser, {"c", "d"}}}),
            "a\nb[c][d]");
}

}  // namespace
}  // namespace plexus::gateway
