#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "common/grammar/budget.h"
#include "common/grammar/grammar.h"

namespace plexus::grammar {

// Sets of parser stacks. Stacks with the same top share it, and equal sets have one id, so a text
// that can be read in two ways at every depth takes linear space and not exponential.
class StackSets {
 public:
  using Id = int32_t;

  // The stacks that have one frame on top of any of the set `below`.
  struct Top {
    NodeId node = 0;
    int32_t position = 0;  // The bytes, items or repeats that are done.
    Id below = 0;

    auto operator<=>(const Top&) const = default;

    template <typename H>
    friend H AbslHashValue(H hash, const Top& top) {
      return H::combine(std::move(hash), top.node, top.position, top.below);
    }
  };

  // In place of a node: the empty stack, which means that the grammar is matched.
  static constexpr NodeId kEnd = -1;
  static constexpr Id kNoStack = 0;
  static constexpr Id kOnlyEnd = 1;

  // `budget` must outlive this.
  explicit StackSets(Budget& budget);

  Id Make(std::vector<Top> tops) { return Make(std::move(tops), /*depth=*/0); }

  // In order, with one for each frame.
  std::span<const Top> tops(Id id) const { return *sets_[id].tops; }

  // Depends on the stacks alone, and not on the ids, within one process.
  uint64_t hash(Id id) const { return sets_[id].hash; }

  // Forgets every set that `id` does not need, and returns its new id.
  Id KeepOnly(Id id);

 private:
  struct Set {
    const std::vector<Top>* tops;
    uint64_t hash;
  };

  void Reset();
  Id Make(std::vector<Top> tops, int depth);
  Id Union(std::vector<Id> ids, int depth);
  Id Intern(std::vector<Top> tops);

  Budget& budget_;
  absl::node_hash_map<std::vector<Top>, Id> ids_;
  std::vector<Set> sets_;  // Each after those below it.
  absl::flat_hash_map<std::vector<Id>, Id> unions_;
};

}  // namespace plexus::grammar
