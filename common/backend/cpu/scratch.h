#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "common/base/integers.h"

namespace plexus::cpu {

// Working memory that grows to the largest size asked of it, and is then reused.
class Scratch {
 public:
  // Room for `count` values, aligned to a cache line. What it held before may be lost.
  template <typename T>
  T* Get(int64_t count) {
    const int64_t needed = DivideUp(count * sizeof(T), sizeof(Line));
    if (needed > size_) {
      lines_ = std::make_unique_for_overwrite<Line[]>(needed);
      size_ = needed;
    }
    return reinterpret_cast<T*>(lines_.get());
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  std::unique_ptr<Line[]> lines_;
  int64_t size_ = 0;
};

}  // namespace plexus::cpu
