// Loops that do nothing but multiply, or read memory, with the best instruction set there is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace plexus {

enum class Arithmetic { kF32, kBF16, kInt16, kInt8 };

// Returns how many multiplications and additions it did.
int64_t MultiplyFlatOut(Arithmetic arithmetic);

// Reads all of `memory`, whose size is a multiple of a page, as four streams.
void ReadFlatOut(std::span<const std::byte> memory);

}  // namespace plexus
