#pragma once

#include <cstdint>

namespace plexus::grammar {

// Bounds the time and memory that a client's grammar can take. Work that finds it exhausted gives
// up with any cheap result, and whoever made the budget reports the failure.
class Budget {
 public:
  explicit Budget(int64_t units) : left_(units) {}

  // Returns false once the budget is exhausted.
  bool Spend(int64_t units) { return (left_ -= units) >= 0; }
  void Exhaust() { left_ = -1; }

  bool exhausted() const { return left_ < 0; }

 private:
  int64_t left_;
};

}  // namespace plexus::grammar
