// Comes before each kernel's source, and stands in for all that nvcc builds in.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are NVIDIA's.
#define __device__
#define __global__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <tuple>

#include "tests/cuda_emulator/faults.h"
#include "tests/cuda_emulator/runtime.h"
#include "tests/cuda_emulator/threads.h"

#undef __forceinline__
#undef __launch_bounds__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define cudaLaunchKernelEx ::plexus::emulator::Launch

static const uint3& threadIdx = plexus::emulator::place.thread;
static const uint3& blockIdx = plexus::emulator::place.block;
static const dim3& blockDim = plexus::emulator::place.block_size;
static const dim3& gridDim = plexus::emulator::place.grid_size;

namespace plexus::emulator {

using Where = std::source_location;

template <typename... Parameters, typename... Arguments>
cudaError_t Launch(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                   const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096);
  static_assert((std::is_trivially_copyable_v<Parameters> && ...));
  return LaunchKernel(*config, [kernel, copies = std::tuple<Parameters...>(arguments...)] {
    std::apply(kernel, copies);
  });
}

template <typename T>
const Offer* ShowToWarp(unsigned lanes, const T& value, const Where& where) {
  static_assert(sizeof(T) <= sizeof(Offer));
  Require(lanes == ~0U, "only whole warps are emulated");
  std::memcpy(NextOffer().bytes, &value, sizeof(T));
  return Exchange(where);
}

template <typename T>
T Offered(const Offer& offer, size_t index = 0) {
  T value;
  std::memcpy(&value, offer.bytes + index * sizeof(T), sizeof(T));
  return value;
}

inline std::array<float, 1 << 16> AllHalves() noexcept {
  std::array<float, 1 << 16> all;
  for (size_t bits = 0; bits < all.size(); ++bits) all[bits] = __half2float(__ushort_as_half(bits));
  return all;
}

// NVIDIA's own conversion is slow on a host, so its results are kept.
inline const std::array<float, 1 << 16> kHalves = AllHalves();

}  // namespace plexus::emulator

#define __half2float(half) ::plexus::emulator::kHalves[__half_as_ushort(half)]

inline void __syncthreads(const std::source_location& where = std::source_location::current()) {
  plexus::emulator::MeetBlock(where);
}

inline void __syncwarp(const std::source_location& where = std::source_location::current()) {
  plexus::emulator::MeetWarp(where);
}

template <typename T>
T __shfl_xor_sync(unsigned lanes, T value, int distance,
                  const std::source_location& where = std::source_location::current()) {
  const auto* offers = plexus::emulator::ShowToWarp(lanes, value, where);
  return plexus::emulator::Offered<T>(offers[threadIdx.x % 32 ^ distance]);
}

inline bool __any_sync(unsigned lanes, bool value,
                       const std::source_location& where = std::source_location::current()) {
  const auto* offers = plexus::emulator::ShowToWarp(lanes, value, where);
  for (int lane = 0; lane < 32; ++lane)
    value = value || plexus::emulator::Offered<bool>(offers[lane]);
  return value;
}

template <typename T>
T __ldg(const T* address) {
  return *address;
}

inline int atomicAdd(int* address, int value) { return (*address += value) - value; }

inline int min(int a, int b) { return a < b ? a : b; }

inline int __dp4a(int a, int b, int sum) {
  for (int i = 0; i < 32; i += 8) sum += static_cast<int8_t>(a >> i) * static_cast<int8_t>(b >> i);
  return sum;
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> (selector >> 4 * i & 7) * 8 & 0xFF) << 8 * i;
  return result;
}

inline uint32_t __float_as_uint(float x) { return std::bit_cast<uint32_t>(x); }
inline float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
inline int __float2int_rn(float x) { return std::isnan(x) ? 0 : static_cast<int>(std::lrint(x)); }

inline void sincospi(double turns, double* sine, double* cosine) {
  sincos(std::remainder(turns, 2) * std::numbers::pi, sine, cosine);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// The twins of kernels/ptx.cuh.
namespace plexus::cuda {

inline unsigned char* SharedBytes() { return emulator::place.shared; }

// By the PTX manual's fragments for m16n8k16: a0 to a7, then b0 to b3.
[[gnu::noinline]] inline void MultiplyHalves(const uint4& a, const uint2& b, float (&c)[4]) {
  std::array<float, 12> own;
  const uint32_t words[] = {a.x, a.y, a.z, a.w, b.x, b.y};
  for (int i = 0; i < 12; ++i) own[i] = emulator::kHalves[words[i / 2] >> i % 2 * 16 & 0xFFFF];
  const emulator::Offer* lanes = emulator::ShowToWarp(~0U, own, emulator::Where::current());
  const unsigned lane = threadIdx.x % 32;
#pragma GCC unroll 4
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned row = lane / 4 + i / 2 * 8;
    const unsigned col = lane % 4 * 2 + i % 2;
#pragma GCC unroll 16
    for (unsigned k = 0; k < 16; ++k) {
      c[i] +=
          emulator::Offered<float>(lanes[row % 8 * 4 + k % 8 / 2], k / 8 * 4 + i / 2 * 2 + k % 2) *
          emulator::Offered<float>(lanes[col * 4 + k % 8 / 2], 8 + k / 8 * 2 + k % 2);
    }
  }
}

}  // namespace plexus::cuda
