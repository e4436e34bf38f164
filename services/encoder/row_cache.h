#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <utility>

#include "common/base/digest.h"
#include "services/encoder/item.h"

namespace plexus::encoder {

// Keeps the rows that were used last, up to a number of bytes. Not thread-safe.
class RowCache {
 public:
  explicit RowCache(int64_t capacity) : capacity_(capacity) {}

  // Null if they are not there.
  Rows Find(const Digest& key);

  // `key` must not be there.
  void Add(const Digest& key, Rows rows);

  int64_t bytes() const { return bytes_; }

 private:
  using Entries = std::list<std::pair<Digest, Rows>>;

  const int64_t capacity_;
  int64_t bytes_ = 0;
  Entries entries_;  // The last used come last.
  std::map<Digest, Entries::iterator> index_;
};

}  // namespace plexus::encoder
