#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace plexus {

// The bytes [begin, end) of a string.
struct ByteRange {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const ByteRange&) const = default;
};

// Text that remembers which of its bytes a user wrote, so that they never become control tokens.
struct MarkedText {
  std::string text;
  // In order, none empty, and no two overlapping or touching.
  std::vector<ByteRange> untrusted;

  bool operator==(const MarkedText&) const = default;
};

}  // namespace plexus
