#include "services/gateway/schema/one_of.h"

#include <algorithm>
#include <set>
#include <utility>

namespace plexus::schema {
namespace {

using Values = std::set<Constant>;

// Unions within unions.
constexpr int kMaxLookDepth = 4;

// What is true of every value of a schema. It may allow more than the schema does.
struct Outline {
  Types types = kAnyType;
  std::optional<Values> values;
  // The properties that, if they are there, have one of a few values.
  std::map<std::string, Values> tags;
};

void Widen(Outline& outline, Outline other) {
  if ((outline.types & kObject) == 0) {
    outline.tags = std::move(other.tags);
  } else if ((other.types & kObject) != 0) {
    std::erase_if(outline.tags, [&](const auto& tag) { return !other.tags.contains(tag.first); });
    for (auto& [name, values] : outline.tags) values.merge(other.tags[name]);
  }
  outline.types |= other.types;
  if (outline.values && other.values) {
    outline.values->merge(*other.values);
  } else {
    outline.values.reset();
  }
}

class Outliner {
 public:
  Outliner(Terms& terms, grammar::Budget& budget) : terms_(terms), budget_(budget) {}

  Outline Of(const Schema& schema, bool with_tags, int depth = 0) {
    if (depth > kMaxLookDepth || budget_.exhausted()) return {};
    Conjunction flat;
    Flatten(schema, flat, budget_);
    const Limits limits = LimitsOf(flat, terms_, budget_);
    Outline outline{.types = limits.types};
    if (limits.values) {
      Types types = 0;
      for (const Constant& value : *limits.values) types |= value.type;
      outline = {limits.types & types, Values(limits.values->begin(), limits.values->end())};
    }
    for (const Schema* part : flat) {
      if (!part->any_of.empty()) {
        Outline any{.types = 0, .values = Values()};
        for (const Conjunction& branch : part->any_of) {
          Widen(any, Of(*branch.front(), with_tags, depth + 1));
        }
        outline.types &= any.types;
        if (!outline.values) outline.values = std::move(any.values);
        outline.tags.merge(any.tags);
      }
      if (!with_tags) continue;
      for (const auto& [name, property] : part->properties) {
        std::optional<Values> values = Of(*property, /*with_tags=*/false).values;
        if (values) outline.tags.emplace(name, *std::move(values));
      }
    }
    return outline;
  }

  bool Disjoint(const Values& a, const Values& b) {
    return budget_.Spend(std::ssize(a)) &&
           std::ranges::none_of(a, [&](const Constant& value) { return b.contains(value); });
  }

 private:
  Terms& terms_;
  grammar::Budget& budget_;
};

}  // namespace

bool Separate(Schema& choice, std::deque<Schema>& schemas, Terms& terms, grammar::Budget& budget) {
  Outliner outliner(terms, budget);
  std::vector<Outline> outlines;
  outlines.reserve(choice.any_of.size());
  for (const Conjunction& branch : choice.any_of) {
    outlines.push_back(outliner.Of(*branch.front(), /*with_tags=*/true));
  }
  std::set<std::string> tags;
  std::vector<Types> given_up(outlines.size());
  for (auto a = outlines.begin(); a != outlines.end(); ++a) {
    for (auto b = a + 1; b != outlines.end(); ++b) {
      if (!budget.Spend(1 + std::ssize(a->tags))) return false;
      const Types shared = a->types & b->types;
      if (shared == 0 || (a->values && b->values && outliner.Disjoint(*a->values, *b->values))) {
        continue;
      }
      const auto tag = std::ranges::find_if(a->tags, [&](const auto& mine) {
        const auto theirs = b->tags.find(mine.first);
        return theirs != b->tags.end() && outliner.Disjoint(mine.second, theirs->second);
      });
      if ((shared & kObject) == 0 || tag == a->tags.end()) return false;
      tags.insert(tag->first);
      // A tag tells nothing about other values, so those that both allow are given up.
      for (const auto each : {a, b}) given_up[each - outlines.begin()] |= shared & ~kObject;
    }
  }
  for (size_t i = 0; i < outlines.size() && !tags.empty(); ++i) {
    Schema& tagged = schemas.emplace_back(
        Schema{.constrains = true, .limits = {.types = kAnyType & ~given_up[i]}});
    for (const auto& [name, values] : outlines[i].tags) {
      if (tags.contains(name)) tagged.limits.required.push_back(name);
    }
    choice.any_of[i].push_back(&tagged);
  }
  return true;
}

}  // namespace plexus::schema
