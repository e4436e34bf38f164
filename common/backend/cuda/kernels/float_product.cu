#include "common/backend/cuda/kernels/tiles.cuh"

namespace plexus::cuda::kernels {
namespace {

template <DType kType, typename Tile>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocks)
    FloatProduct(const Product product) {
  const int octets = (product.x.cols + 7) / 8;
  Tile::ForEach(product, [&](Tile& tile) {
#pragma unroll(Tile::kRows == 1 ? 4 : 1)
    for (int octet = Lane(); octet < octets; octet += kWarpSize) {
      Octet weights[Tile::kOutputs];
#pragma unroll
      for (int o = 0; o < Tile::kOutputs; ++o) {
        weights[o] = WeightRow<kType>(product.weights, tile.WeightsRow(o)).LoadOctet(octet);
      }
#pragma unroll
      for (int r = 0; r < Tile::kRows; ++r) {
        const Octet x =
            Clamp(LoadPadded(product.x.row(tile.Row(r)), product.x.cols, octet), product.bounds);
#pragma unroll
        for (int o = 0; o < Tile::kOutputs; ++o) {
          tile.SumAt(r, o) = AddDot(weights[o], x, tile.SumAt(r, o));
        }
      }
    }
  });
}

template <DType kType, typename Tile>
cudaError_t LaunchTiles(Queue queue, const Product& product) {
  return Launch(queue, FloatProduct<kType, Tile>, Tile::Grid(product), Tile::kThreads, 0, product);
}

}  // namespace

bool RunOnThisDevice() {
  cudaFuncAttributes attributes{};
  const auto* kernel = reinterpret_cast<const void*>(FloatProduct<DType::kF32, Tile<1>>);
  const cudaError_t error = cudaFuncGetAttributes(&attributes, kernel);
  return error != cudaErrorNoKernelImageForDevice && error != cudaErrorInvalidDeviceFunction;
}

cudaError_t MultiplyFloats(Queue queue, const Product& product) {
  return WithType(product.weights.type, [&](auto type) {
    constexpr DType kType = decltype(type)::value;
    return product.x.rows == 1 ? LaunchTiles<kType, Tile<1>>(queue, product)
                               : LaunchTiles<kType, Tile<8>>(queue, product);
  });
}

}  // namespace plexus::cuda::kernels
