#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "common/backend/arena.h"

namespace plexus::diagnostics {

struct Ceilings {
  double bytes_per_second = 0;
  // Multiplications and additions, with weights of a type.
  std::function<double(DType)> operations_per_second;
};

// Of five runs.
double FastestSeconds(absl::FunctionRef<void()> work);

// Times the hot kernels at Gemma 4 E2B's sizes, in `fast`, and prints each one's share of whichever
// ceiling is nearer.
class KernelTimer {
 public:
  // `quick` makes every operand tiny, which shows only that the timing works.
  KernelTimer(Backend& backend, bool quick) : backend_(backend), shrink_(quick ? 24 : 1) {}

  // What the back end itself can tell: its rated bandwidth or that of a copy, and the rate of its
  // largest products.
  absl::StatusOr<Ceilings> FindCeilings();

  absl::Status PrintAll(const Ceilings& ceilings);
  absl::Status PrintProducts(const Ceilings& ceilings, DType stored);

 private:
  struct Timing {
    std::string name;
    DType arithmetic;
    double operations;
    double bytes;
    double seconds;
  };

  absl::StatusOr<Timing> TimeProduct(DType stored, int64_t rows);
  absl::StatusOr<Timing> TimePagedAttention(int rows, int depth);
  absl::StatusOr<Timing> TimeImageAttention();

  TensorView Filled(Arena& arena, int64_t rows, int64_t cols);
  // Fails if `arena` has.
  absl::StatusOr<double> Time(const Arena& arena, absl::FunctionRef<void()> work);
  int64_t ColdBytes() const;
  static absl::Status Print(const Ceilings& ceilings, const absl::StatusOr<Timing>& timing);

  Backend& backend_;
  const int shrink_;
};

}  // namespace plexus::diagnostics
