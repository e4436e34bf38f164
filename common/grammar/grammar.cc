#include "common/grammar/grammar.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace plexus::grammar {
namespace {

absl::Status CheckNode(const Node& node, int node_count, int vocab_size) {
  for (const NodeId item : node.items) {
    if (item < 0 || item >= node_count) {
      return Invalid("refers to node %d, but there are %d", item, node_count);
    }
  }
  if (node.kind == Node::Kind::kByte && node.bytes.size() % 2 != 0) {
    return Invalid("has a range of bytes without an end");
  }
  if (node.kind == Node::Kind::kToken && (node.token < 0 || node.token >= vocab_size)) {
    return Invalid("has the token %d, but ids are from 0 to %d", node.token, vocab_size - 1);
  }
  if (node.kind == Node::Kind::kRepeat &&
      (node.items.size() != 1 || node.min < 0 || node.min > node.max)) {
    return Invalid("must repeat one item, with 0 <= min <= max");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Validate(const Grammar& grammar, int vocab_size) {
  const int64_t count = std::ssize(grammar.nodes);
  if (count == 0 || count > kMaxNodes) {
    return Invalid("the grammar has %d nodes, but must have from 1 to %d", count, kMaxNodes);
  }
  for (NodeId id = 0; id < count; ++id) {
    const absl::Status valid = CheckNode(grammar.nodes[id], count, vocab_size);
    if (!valid.ok()) return At(absl::StrCat("grammar.nodes[", id, "]"), valid);
  }
  return absl::OkStatus();
}

void AddTo(Hasher& hasher, const Grammar& grammar) {
  for (const Node& node : grammar.nodes) {
    hasher.Add(std::array{static_cast<int32_t>(node.kind), node.min, node.max, node.token});
    hasher.Add(node.bytes).Add(node.items);
  }
}

int64_t BytesOf(const Grammar& grammar) {
  size_t bytes = 0;
  for (const Node& node : grammar.nodes) {
    bytes += sizeof(Node) + node.bytes.size() + node.items.size() * sizeof(NodeId);
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace plexus::grammar
