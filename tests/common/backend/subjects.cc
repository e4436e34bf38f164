#include "tests/common/backend/subjects.h"

#include "absl/strings/str_cat.h"
#include "common/backend/cpu/cpu_backend.h"
#include "hwy/targets.h"

namespace plexus {
namespace {

Subject CpuSubject(int64_t target, std::string_view mode, Precision precision, bool bf16_products) {
  const auto make = [=](int threads) {
    // A back end keeps the kernels that were best when it was made.
    hwy::SetSupportedTargetsForTest(target);
    auto backend = std::make_unique<CpuBackend>(CpuOptions{threads, precision, bf16_products});
    hwy::SetSupportedTargetsForTest(0);
    CHECK(backend->Describe().starts_with(absl::StrCat("cpu ", hwy::TargetName(target), " ")));
    return backend;
  };
  return {absl::StrCat("Cpu_", hwy::TargetName(target), "_", mode), precision, bf16_products, make};
}

}  // namespace

std::vector<Subject> AllSubjects() {
  std::vector<Subject> subjects;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    subjects.push_back(CpuSubject(target, "Exact", Precision::kExact, false));
    subjects.push_back(CpuSubject(target, "Fast", Precision::kFast, false));
    subjects.push_back(CpuSubject(target, "FastBf16", Precision::kFast, true));
  }
  return subjects;
}

}  // namespace plexus
