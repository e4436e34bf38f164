#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "common/base/digest.h"

namespace plexus {

// Keeps the values that were used last, up to a number of bytes. Thread-safe.
template <typename T>
class DigestCache {
 public:
  explicit DigestCache(int64_t capacity) : capacity_(capacity) {}

  // Null if it is not there.
  std::shared_ptr<const T> Find(const Digest& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->value;
  }

  // Does nothing if `key` is there.
  void Add(const Digest& key, std::shared_ptr<const T> value, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (bytes > capacity_ || index_.contains(key)) return;
    bytes_ += bytes;
    index_[key] = entries_.insert(entries_.end(), {key, std::move(value), bytes});
    for (; bytes_ > capacity_; entries_.pop_front()) {
      bytes_ -= entries_.front().bytes;
      index_.erase(entries_.front().key);
    }
  }

  int64_t bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

 private:
  struct Entry {
    Digest key;
    std::shared_ptr<const T> value;
    int64_t bytes;
  };

  const int64_t capacity_;
  mutable std::mutex mutex_;
  int64_t bytes_ = 0;
  std::list<Entry> entries_;  // The last used come last.
  std::map<Digest, typename std::list<Entry>::iterator> index_;
};

}  // namespace plexus
