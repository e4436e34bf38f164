#include <cfloat>

#include "common/backend/cuda/kernels/tiles.cuh"

namespace plexus::cuda::kernels {
namespace {

// What a block may have without asking.
constexpr int kSharedLimit = 48 << 10;
constexpr int kQuantizeThreads = 256;

// A row of int8 activations has the first 16 codes of every unit, then the other 16, then these.
struct alignas(8) UnitSummary {
  float scale;
  int16_t sums[2];  // Of each half's codes.
};

// Quantises one octet of a row, in blocks as long as the weights'. The whole warp must call it.
__device__ __forceinline__ void QuantizeOctet(const Product& product, int block_values, int row,
                                              int octet, std::byte* out) {
  const int units = product.weights.units;
  const Octet x = Clamp(LoadPadded(product.x.row(row), product.x.cols, octet), product.bounds);
  // As integers, NaN is the largest of all, and so spoils the scale.
  uint32_t largest = 0;
#pragma unroll
  for (const float value : x.at) largest = Max::Of(largest, __float_as_uint(fabsf(value)));
  const float scale = __uint_as_float(AcrossWarp<Max>(largest, block_values / 8)) / 127;
  const float inverse = scale >= FLT_MIN ? 1 / scale : 0;

  uint2 codes = {0, 0};
  int sum = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int code = __float2int_rn(x.at[i] * inverse);
    (i < 4 ? codes.x : codes.y) |= (static_cast<uint32_t>(code) & 0xFF) << i % 4 * 8;
    sum += code;
  }
  sum = AcrossWarp<Sum>(sum, 2);
  const int other_sum = __shfl_xor_sync(kAllLanes, sum, 2);

  const int unit = octet / 4;
  if (unit >= units) return;
  reinterpret_cast<uint2*>(out)[(octet % 4 / 2 * units + unit) * 2 + octet % 2] = codes;
  if (octet % 4 == 0) {
    reinterpret_cast<UnitSummary*>(out)[4 * units + unit] = {
        scale, {static_cast<int16_t>(sum), static_cast<int16_t>(other_sum)}};
  }
}

__global__ void __launch_bounds__(kQuantizeThreads)
    Quantize(const Product product, int block_values, std::byte* out) {
  const int row = static_cast<int>(blockIdx.x);
  QuantizeOctet(product, block_values, row, static_cast<int>(blockIdx.y) * Threads() + Thread(),
                out + row * QuantizedRowBytes(product.weights.units));
}

__device__ __forceinline__ int Dot16(const uint32_t* quads, const int4& x, int sum) {
  sum = __dp4a(static_cast<int>(quads[0]), x.x, sum);
  sum = __dp4a(static_cast<int>(quads[1]), x.y, sum);
  sum = __dp4a(static_cast<int>(quads[2]), x.z, sum);
  return __dp4a(static_cast<int>(quads[3]), x.w, sum);
}

template <DType kType>
__device__ __forceinline__ float AddUnit(const Unit& weights, const int4& low, const int4& high,
                                         const UnitSummary& x, float sum) {
  constexpr Format kFormat = FormatOf(kType);
  const Factors& factors = weights.factors;
  const int first = Dot16(weights.quads, low, -kFormat.zero * x.sums[0]);
  const int second = Dot16(weights.quads + 4, high, -kFormat.zero * x.sums[1]);
  float dot = kFormat.has_subs() && !kFormat.has_min
                  ? fmaf(factors.scales[0], first, factors.scales[1] * second)
                  : factors.scales[0] * (first + second);
  if constexpr (kFormat.has_min) dot = fmaf(factors.min, x.sums[0] + x.sums[1], dot);
  return fmaf(dot, x.scale, sum);
}

template <DType kType, typename Tile>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocks)
    IntegerProduct(const Product product, const std::byte* __restrict__ quantized) {
  const int units = product.weights.units;
  if constexpr (Tile::kRows == 1) {
    // Each block doing this for itself costs less than another launch.
    for (int first = Warp() * kWarpSize; first < 4 * units; first += Tile::kThreads) {
      QuantizeOctet(product, FormatOf(kType).block_values, 0, first + Lane(), Shared<std::byte>());
    }
    __syncthreads();
  }

  Tile::ForEach(product, [&](Tile& tile) {
#pragma unroll(Tile::kRows == 1 ? 2 : 1)
    for (int unit = Lane(); unit < units; unit += kWarpSize) {
      Unit weights[Tile::kOutputs];
#pragma unroll
      for (int o = 0; o < Tile::kOutputs; ++o) {
        weights[o] = WeightRow<kType>(product.weights, tile.WeightsRow(o)).LoadUnit(unit);
      }
#pragma unroll
      for (int r = 0; r < Tile::kRows; ++r) {
        const std::byte* x = Tile::kRows == 1 ? Shared<std::byte>()
                                              : quantized + tile.Row(r) * QuantizedRowBytes(units);
        const int4 low = reinterpret_cast<const int4*>(x)[unit];
        const int4 high = reinterpret_cast<const int4*>(x)[units + unit];
        const UnitSummary summary = reinterpret_cast<const UnitSummary*>(x)[4 * units + unit];
#pragma unroll
        for (int o = 0; o < Tile::kOutputs; ++o) {
          tile.SumAt(r, o) = AddUnit<kType>(weights[o], low, high, summary, tile.SumAt(r, o));
        }
      }
    }
  });
}

template <DType kType>
cudaError_t LaunchTiles(Queue queue, const Product& product, const std::byte* quantized) {
  if (QuantizesItself(product)) {
    // Only enough blocks to fill the device, since each repeats the quantising.
    return Launch(queue, IntegerProduct<kType, Tile<1>>,
                  Tile<1>::Grid(product, 4 * queue.processors), Tile<1>::kThreads,
                  QuantizedRowBytes(product.weights.units), product, quantized);
  }
  if (product.x.rows <= 4) {
    return Launch(queue, IntegerProduct<kType, Tile<4>>, Tile<4>::Grid(product), Tile<4>::kThreads,
                  0, product, quantized);
  }
  return Launch(queue, IntegerProduct<kType, Tile<8>>, Tile<8>::Grid(product), Tile<8>::kThreads, 0,
                product, quantized);
}

}  // namespace

bool QuantizesItself(const Product& product) {
  return product.x.rows == 1 && QuantizedRowBytes(product.weights.units) <= kSharedLimit;
}

cudaError_t QuantizeRows(Queue queue, const Product& product, std::byte* quantized) {
  const int threads = std::min(RowThreads(product.x.cols, 8), kQuantizeThreads);
  return Launch(queue, Quantize, {product.x.rows, DivideUp(product.x.cols / 8, threads)}, threads,
                0, product, FormatOf(product.weights.type).block_values, quantized);
}

cudaError_t MultiplyIntegers(Queue queue, const Product& product, const std::byte* quantized) {
  return WithType(product.weights.type, [&](auto type) {
    constexpr DType kType = decltype(type)::value;
    if constexpr (FormatOf(kType).quantized()) {
      return LaunchTiles<kType>(queue, product, quantized);
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

}  // namespace plexus::cuda::kernels
