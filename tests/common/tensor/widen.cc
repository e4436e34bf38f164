// Decodes standard input as the type named, and writes the FP32 values to standard output.
#include <iostream>
#include <iterator>
#include <vector>

#include "common/tensor/dtype.h"

int main(int argc, char** argv) {
  const std::vector<char> bytes(std::istreambuf_iterator<char>(std::cin), {});
  for (const plexus::DType type : plexus::kAllDTypes) {
    if (argc != 2 || Name(type) != argv[1]) continue;
    std::vector<float> values(bytes.size() / ByteSize(type, BlockValues(type)) * BlockValues(type));
    Widen(type, reinterpret_cast<const std::byte*>(bytes.data()), values);
    std::cout.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * 4);
    return 0;
  }
  return 1;
}
