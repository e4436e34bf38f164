#include "common/grammar/stack_sets.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace plexus::grammar {
namespace {

// How many frames from the top two stacks may agree before they differ.
constexpr int kMaxUnionDepth = 2000;

}  // namespace

StackSets::StackSets(Budget& budget) : budget_(budget) { Reset(); }

void StackSets::Reset() {
  ids_.clear();
  sets_.clear();
  unions_.clear();
  Intern({});
  Intern({{.node = kEnd}});
}

StackSets::Id StackSets::Intern(std::vector<Top> tops) {
  const auto [found, is_new] = ids_.try_emplace(std::move(tops), sets_.size());
  if (is_new) {
    uint64_t hash = 0;
    for (const Top& top : found->first) {
      hash = absl::HashOf(hash, top.node, top.position, sets_[top.below].hash);
    }
    sets_.push_back({&found->first, hash});
  }
  return found->second;
}

StackSets::Id StackSets::Make(std::vector<Top> tops, int depth) {
  if (depth > kMaxUnionDepth) budget_.Exhaust();
  if (!budget_.Spend(std::ssize(tops) + 16)) return kNoStack;
  std::ranges::sort(tops);
  std::vector<Top> merged;
  for (auto next = tops.begin(); next != tops.end();) {
    Top& top = merged.emplace_back(*next);
    std::vector<Id> below;
    for (; next != tops.end() && next->node == top.node && next->position == top.position; ++next) {
      if (next->below != (below.empty() ? top.below : below.back())) below.push_back(next->below);
    }
    if (below.empty()) continue;
    below.push_back(top.below);
    top.below = Union(std::move(below), depth + 1);
  }
  return Intern(std::move(merged));
}

StackSets::Id StackSets::Union(std::vector<Id> ids, int depth) {
  if (const auto found = unions_.find(ids); found != unions_.end()) return found->second;
  std::vector<Top> all;
  for (const Id id : ids) all.insert(all.end(), tops(id).begin(), tops(id).end());
  const Id result = Make(std::move(all), depth);
  unions_[std::move(ids)] = result;
  return result;
}

StackSets::Id StackSets::KeepOnly(Id id) {
  std::vector<bool> needed(id + 1);
  needed[id] = true;
  std::vector<std::pair<Id, std::vector<Top>>> kept;
  for (Id old = id; old >= 0; --old) {
    if (!needed[old]) continue;
    for (const Top& top : tops(old)) needed[top.below] = true;
    kept.emplace_back(old, *sets_[old].tops);
  }
  Reset();
  std::vector<Id> new_ids(id + 1);
  for (; !kept.empty(); kept.pop_back()) {
    auto& [old, set] = kept.back();
    for (Top& top : set) top.below = new_ids[top.below];
    new_ids[old] = Intern(std::move(set));
  }
  return new_ids[id];
}

}  // namespace plexus::grammar
