// Times the hot CPU kernels against ceilings that are measured with bare instructions.
//
//   kernels [TYPE...]    Only the products of these types of weight, such as Q4_K.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "common/backend/cpu/cpu_backend.h"
#include "common/base/cpu_count.h"
#include "load-tests/ceilings.h"
#include "services/diagnostics/kernel_rates.h"

namespace plexus {
namespace {

using diagnostics::FastestSeconds;

Arithmetic ArithmeticOf(DType type) {
  if (type == DType::kQ14) return Arithmetic::kInt16;
  if (type == DType::kBF16) return Arithmetic::kBF16;
  return IsQuantized(type) ? Arithmetic::kInt8 : Arithmetic::kF32;
}

diagnostics::Ceilings MeasureCeilings(Backend& backend, int threads) {
  cpu::ThreadPool pool(threads);
  std::map<Arithmetic, double> peaks;
  for (const Arithmetic kind :
       {Arithmetic::kF32, Arithmetic::kBF16, Arithmetic::kInt16, Arithmetic::kInt8}) {
    std::atomic<int64_t> each = 0;
    const double seconds = FastestSeconds(
        [&] { pool.Run(threads, [&](int64_t, int) { each = MultiplyFlatOut(kind); }); });
    peaks[kind] = each * threads / seconds;
  }

  constexpr int64_t kBytes = int64_t{512} << 20;
  constexpr int64_t kPiece = 4 << 20;
  const std::shared_ptr<std::byte> memory = backend.Allocate(kBytes).value();
  madvise(memory.get(), kBytes, MADV_HUGEPAGE);
  std::memset(memory.get(), 1, kBytes);
  const double bandwidth = kBytes / FastestSeconds([&] {
                             pool.Run(kBytes / kPiece, [&](int64_t i, int) {
                               ReadFlatOut({memory.get() + i * kPiece, kPiece});
                             });
                           });

  absl::PrintF("%s; threads: %d\n", backend.Describe(), threads);
  absl::PrintF("Ceilings: %.1f GB/s; in GOP/s, FP32 %.0f, BF16 %.0f, int16 %.0f, int8 %.0f\n\n",
               bandwidth / 1e9, peaks[Arithmetic::kF32] / 1e9, peaks[Arithmetic::kBF16] / 1e9,
               peaks[Arithmetic::kInt16] / 1e9, peaks[Arithmetic::kInt8] / 1e9);
  return {bandwidth, [peaks](DType type) { return peaks.at(ArithmeticOf(type)); }};
}

void PrintRates(const std::vector<std::string_view>& names) {
  const int threads = UsableCores();
  CpuBackend backend({.threads = threads});
  const diagnostics::Ceilings ceilings = MeasureCeilings(backend, threads);
  diagnostics::KernelTimer timer(backend, /*quick=*/false);
  if (names.empty()) CHECK_OK(timer.PrintAll(ceilings));
  for (const DType type : kAllDTypes) {
    if (std::ranges::count(names, Name(type)) > 0) CHECK_OK(timer.PrintProducts(ceilings, type));
  }
}

}  // namespace
}  // namespace plexus

int main(int argc, char** argv) { plexus::PrintRates({argv + 1, argv + argc}); }
