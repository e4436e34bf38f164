#include "services/encoder/row_cache.h"

namespace plexus::encoder {
namespace {

int64_t BytesOf(const Rows& rows) { return std::ssize(*rows) * int64_t{sizeof(float)}; }

}  // namespace

Rows RowCache::Find(const Digest& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.end(), entries_, found->second);
  return found->second->second;
}

void RowCache::Add(const Digest& key, Rows rows) {
  if (BytesOf(rows) > capacity_) return;
  bytes_ += BytesOf(rows);
  index_[key] = entries_.emplace(entries_.end(), key, std::move(rows));
  for (; bytes_ > capacity_; entries_.pop_front()) {
    bytes_ -= BytesOf(entries_.front().second);
    index_.erase(entries_.front().first);
  }
}

}  // namespace plexus::encoder
