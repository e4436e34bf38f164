#include "services/gateway/core/reply_grammar.h"

#include <array>
#include <utility>

#include "services/gateway/core/field_error.h"
#include "services/gateway/schema/compiler.h"

namespace plexus::gateway {
namespace {

using grammar::kUnbounded;
using grammar::NodeId;
using schema::Builder;
using schema::Unsupported;

// Covers all that Compile reads but the model's own marks.
Digest KeyOf(const Request& request, const ReplyForm& form) {
  const ChatOptions& chat = request.chat;
  Hasher hasher;
  hasher.Add(request.cache.salt).Add(request.format ? request.format->text : "");
  hasher.Add(std::array{form.thinks, form.begins_in_thought, chat.must_call, chat.parallel_calls});
  for (const Tool& tool : chat.tools) {
    hasher.Add(tool.name).Add(tool.parameters.text).Add(std::array{tool.strict, tool.callable});
  }
  return hasher.Finish();
}

NodeId AnyText(Builder& builder) {
  return builder.Repeat(builder.Byte({'\x00', '\xFF'}), 0, kUnbounded);
}

NodeId Thought(const ReplyForm& form, Builder& builder) {
  if (!form.thought || !(form.thinks || form.begins_in_thought)) return Builder::kEmpty;
  const NodeId rest = builder.Sequence({AnyText(builder), builder.Token(form.thought->close),
                                        builder.Repeat(builder.Text("\n"), 0, 2)});
  if (form.begins_in_thought) return rest;
  return builder.Optional(builder.Sequence({builder.Token(form.thought->open), rest}));
}

// One call or more. A call to a tool that is not strict need only be well formed, unless `guided`.
// It then obeys the schema, as far as that can be enforced.
absl::StatusOr<NodeId> Calls(const ChatOptions& chat, const CallMarks& marks, bool guided,
                             Builder& builder) {
  schema::Compiler compiler(builder, marks.quote);
  ASSIGN_OR_RETURN(const NodeId any, compiler.Compile("{}", schema::kObject, Unsupported::kRefuse));
  std::vector<NodeId> functions;
  for (const Tool& tool : chat.tools) {
    if (!tool.callable) continue;
    const auto& [text, field] = tool.parameters;
    NodeId arguments = any;
    if (tool.strict) {
      ASSIGN_OR_RETURN(
          arguments, AtField(field, compiler.Compile(text, schema::kObject, Unsupported::kRefuse)));
    } else if (guided) {
      arguments = compiler.Compile(text, schema::kObject, Unsupported::kIgnore).value_or(any);
    }
    functions.push_back(builder.Sequence({builder.Text(tool.name), arguments}));
  }
  const NodeId call =
      builder.Sequence({builder.Token(marks.open), builder.Text(kCallPrefix),
                        builder.Choice(std::move(functions)), builder.Token(marks.close)});
  return builder.Repeat(call, 1, chat.parallel_calls ? kUnbounded : 1);
}

absl::StatusOr<grammar::Grammar> Compile(const Request& request, const ReplyForm& form,
                                         bool guided) {
  Builder builder;
  NodeId calls = Builder::kNever;
  if (form.calls) {
    ASSIGN_OR_RETURN(calls, Calls(request.chat, *form.calls, guided, builder));
  }
  NodeId answer = builder.Sequence({AnyText(builder), builder.Optional(calls)});
  if (request.format) {
    const auto& [text, field] = *request.format;
    schema::Compiler compiler(builder, std::nullopt);
    ASSIGN_OR_RETURN(const NodeId json, AtField(field, compiler.Compile(text, schema::kAnyType,
                                                                        Unsupported::kRefuse)));
    answer = builder.Choice({json, calls});
  }
  const NodeId reply =
      builder.Sequence({Thought(form, builder), request.chat.must_call ? calls : answer});
  return AtField(request.format ? request.format->field : "tools", builder.Finish(reply));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const grammar::Grammar>> ReplyGrammars::Of(
    const Request& request, const ReplyForm& form) const {
  if (!request.format && !form.calls) return nullptr;
  const Digest key = KeyOf(request, form);
  if (std::shared_ptr<const grammar::Grammar> known = cache_.Find(key)) return known;
  absl::StatusOr<grammar::Grammar> compiled = Compile(request, form, request.chat.must_call);
  if (!compiled.ok() && request.chat.must_call) compiled = Compile(request, form, /*guided=*/false);
  RETURN_IF_ERROR(compiled.status());
  auto result = std::make_shared<const grammar::Grammar>(*std::move(compiled));
  cache_.Add(key, result, grammar::BytesOf(*result));
  return result;
}

}  // namespace plexus::gateway
