// Times the hot CPU kernels at Gemma 4 E2B's sizes, against ceilings measured in the same run.
//
//   kernels [TYPE...]    Only the products of these types of weight, such as Q4_K.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/backend/arena.h"
#include "common/backend/cpu/cpu_backend.h"
#include "common/base/cpu_count.h"
#include "common/telemetry/metrics.h"
#include "load-tests/ceilings.h"

namespace plexus {
namespace {

// Far more than any cache holds.
constexpr int64_t kColdBytes = int64_t{512} << 20;

double FastestSeconds(absl::FunctionRef<void()> work) {
  double fastest = kInfinity;
  for (int round = 0; round < 5; ++round) {
    Stopwatch watch;
    work();
    fastest = std::min(fastest, watch.Lap());
  }
  return fastest;
}

class Bench {
 public:
  explicit Bench(int threads) : backend_({.threads = threads}) {
    cpu::ThreadPool pool(threads);
    for (const Arithmetic kind :
         {Arithmetic::kF32, Arithmetic::kBF16, Arithmetic::kInt16, Arithmetic::kInt8}) {
      std::atomic<int64_t> each = 0;
      const double seconds = FastestSeconds(
          [&] { pool.Run(threads, [&](int64_t, int) { each = MultiplyFlatOut(kind); }); });
      peaks_[kind] = each * threads / seconds;
    }
    const std::shared_ptr<std::byte> memory = backend_.Allocate(kColdBytes).value();
    madvise(memory.get(), kColdBytes, MADV_HUGEPAGE);
    std::memset(memory.get(), 1, kColdBytes);
    constexpr int64_t kPiece = 4 << 20;
    bandwidth_ = kColdBytes / FastestSeconds([&] {
                   pool.Run(kColdBytes / kPiece, [&](int64_t i, int) {
                     ReadFlatOut({memory.get() + i * kPiece, kPiece});
                   });
                 });

    absl::PrintF("%s; threads: %d\n", backend_.Describe(), threads);
    absl::PrintF("Ceilings: %.1f GB/s; in GOP/s, FP32 %.0f, BF16 %.0f, int16 %.0f, int8 %.0f\n\n",
                 bandwidth_ / 1e9, peaks_[Arithmetic::kF32] / 1e9, peaks_[Arithmetic::kBF16] / 1e9,
                 peaks_[Arithmetic::kInt16] / 1e9, peaks_[Arithmetic::kInt8] / 1e9);
    absl::PrintF("%-44s%8s%8s%9s\n", "Kernel", "GOP/s", "GB/s", "Ceiling");
  }

  // An MLP's way up and down, through enough layers that the weights come from memory.
  void Products(DType stored) {
    constexpr int64_t kHidden = 1536;
    constexpr int64_t kWide = 6144;
    const DType type = backend_.QuickestType(stored);
    const int64_t bytes = ByteSize(type, kHidden * kWide);
    Arena arena(backend_);
    std::vector<Linear> layers(kColdBytes / bytes / 2 * 2);
    for (size_t i = 0; i < layers.size(); ++i) {
      const auto [outputs, inputs] =
          i % 2 == 0 ? std::pair(kWide, kHidden) : std::pair(kHidden, kWide);
      // Whatever their type, these bytes are small numbers and no denormals.
      layers[i].weight =
          arena.Pack({type, outputs, inputs, [=](int64_t, int64_t count, std::byte* out) {
                        std::memset(out, 0x11, ByteSize(type, count * inputs));
                        return absl::OkStatus();
                      }});
    }
    const TensorView x = Filled(arena, 128, kWide);
    const TensorView y = Filled(arena, 128, kWide);
    for (const int64_t rows : {1, 8, 128}) {
      const auto used = std::span(layers).first(rows == 128 ? 8 : layers.size());
      const double seconds = FastestSeconds([&] {
        for (const Linear& layer : used) {
          backend_.MatMul(x.Take(rows, layer.weight->cols), layer,
                          y.Take(rows, layer.weight->rows));
        }
      });
      Report(absl::StrCat(Name(stored), type != stored ? " as Q14" : "", " product, rows: ", rows),
             ArithmeticOf(type), 2.0 * rows * kHidden * kWide, bytes, seconds / used.size());
    }
  }

  // A full layer: eight heads of 512 that share their keys.
  void PagedAttention(int rows, int depth) {
    constexpr int64_t kHeadDim = 512;
    Arena arena(backend_);
    KvCache& cache = *arena.MakeKvCache(depth / kPageTokens, 1, kHeadDim);
    std::vector<int32_t> counting(depth);
    std::iota(counting.begin(), counting.end(), 0);
    const IndexView positions = arena.Indices(counting);
    const IndexView sequences = arena.Make<int32_t>(depth, 1);
    const IndexView pages = positions.Reshape(depth);
    const ConstView keys = Filled(arena, depth, kHeadDim);
    backend_.StoreKv(keys, keys, {positions, sequences, pages}, cache);

    const ConstView queries = Filled(arena, rows, 8 * kHeadDim);
    const TensorView y = Filled(arena, rows, 8 * kHeadDim);
    const PagedRows last{positions.Rows(depth - rows, rows), sequences.Rows(0, rows), pages};
    const double seconds =
        FastestSeconds([&] { backend_.PagedAttention(queries, cache, last, {}, y); });
    Report(absl::StrCat("Attention at ", depth, ", rows: ", rows), Arithmetic::kF32,
           4.0 * queries.size() * (depth - rows / 2.0), 4.0 * depth * kHeadDim, seconds);
  }

  void ImageAttention() {
    constexpr int64_t kPatches = 2394;
    Arena arena(backend_);
    const ConstView x = Filled(arena, kPatches, 768);
    const TensorView y = Filled(arena, kPatches, 768);
    const double seconds =
        FastestSeconds([&] { backend_.FullAttention(x, x, x, {.head_dim = 64}, y); });
    Report("Attention over an image", ArithmeticOf(backend_.QuickestType(DType::kBF16)),
           4.0 * x.size() * kPatches, 16.0 * x.size(), seconds);
  }

 private:
  static Arithmetic ArithmeticOf(DType type) {
    if (type == DType::kQ14) return Arithmetic::kInt16;
    if (type == DType::kBF16) return Arithmetic::kBF16;
    return IsQuantized(type) ? Arithmetic::kInt8 : Arithmetic::kF32;
  }

  static TensorView Filled(Arena& arena, int64_t rows, int64_t cols) {
    const TensorView x = arena.Make(rows, cols);
    for (int64_t i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(i % 37 - 18) / 64;
    return x;
  }

  // The share is of whichever ceiling is nearer.
  void Report(const std::string& name, Arithmetic kind, double operations, double bytes,
              double seconds) {
    const double share = std::max(operations / peaks_[kind], bytes / bandwidth_) / seconds;
    absl::PrintF("%-44s%8.0f%8.1f%8.0f%%\n", name, operations / seconds / 1e9,
                 bytes / seconds / 1e9, 100 * share);
  }

  CpuBackend backend_;
  std::map<Arithmetic, double> peaks_;
  double bandwidth_ = 0;
};

}  // namespace
}  // namespace plexus

int main(int argc, char** argv) {
  using plexus::DType;
  const std::vector<std::string_view> names(argv + 1, argv + argc);
  plexus::Bench bench(plexus::UsableCores());
  for (const DType type : plexus::kAllDTypes) {
    const bool is_hot = std::ranges::count(std::array{DType::kBF16, DType::kQ8_0, DType::kQ4_0,
                                                      DType::kQ4_K, DType::kQ6_K},
                                           type) > 0;
    if (names.empty() ? is_hot : std::ranges::count(names, Name(type)) > 0) bench.Products(type);
  }
  if (!names.empty()) return 0;
  bench.PagedAttention(128, 4096);
  bench.PagedAttention(1, 16000);
  bench.ImageAttention();
}
