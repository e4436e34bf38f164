// What the programs that try one kernel share. tools/try-kernel builds them with nvcc alone, so
// they use nothing but the kernels, the CUDA runtime and the standard library. Any error ends the
// program.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "common/backend/cuda/kernels/operands.h"

namespace plexus::cuda::harness {

[[noreturn]] void Fail(const std::string& message);

// A kernel with its operands. A batch of n rows is always the first n.
struct Trial {
  Output y;
  // `round` counts up while timing, so that each launch can read weights that no cache holds.
  std::function<cudaError_t(int rows, int round)> launch;
  // One value of the result, in double precision.
  std::function<double(int row, int col)> expected;
  double tolerance = 0;  // As a share of the expected values' root mean square.
  // What one launch must read and compute.
  std::function<double(int rows)> bytes;
  std::function<double(int rows)> operations;
};

class Harness {
 public:
  // Arguments are NAME=VALUE, for the names in `defaults`, which must have `rows`: the sizes of
  // batch to try. There is also `repeats`, the launches in each timed graph.
  Harness(int argc, char** argv, std::map<std::string, std::string> defaults);
  Harness(const Harness&) = delete;
  Harness& operator=(const Harness&) = delete;
  ~Harness() { cudaStreamDestroy(queue_.stream); }

  const std::string& Text(const std::string& name) const { return settings_.at(name); }
  int Number(const std::string& name) const;
  int most_rows() const { return batches_.back(); }
  Queue queue() const { return queue_; }
  std::mt19937& bits() { return bits_; }

  // Between -1 and 1, and exact in BF16 and FP16.
  std::vector<float> RandomValues(size_t count);

  // Memory on the device lasts as long as the program.
  void* Allocate(size_t bytes) const;
  void* UploadBytes(const void* host, size_t bytes) const;
  Output MakeOutput(int rows, int cols) const;
  std::vector<float> Download(Output device) const;

  template <typename T>
  DeviceView<const T> Upload(const std::vector<T>& values, int cols) const {
    const void* device = UploadBytes(values.data(), values.size() * sizeof(T));
    return {static_cast<const T*>(device), static_cast<int64_t>(values.size()) / cols, cols, cols};
  }

  // For each size of batch, prints the error, a hash of the bits, and the time. Returns the exit
  // status: 1 if a result is wrong, or if a row's bits depend on its batch or differ from the
  // first run's.
  int Run(const Trial& trial);

 private:
  void Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const;
  std::vector<float> Compute(const Trial& trial, int rows) const;
  double Time(const Trial& trial, int rows) const;

  std::map<std::string, std::string> settings_;
  std::vector<int> batches_;  // In rising order.
  std::vector<float> first_result_;
  Queue queue_;
  std::mt19937 bits_{1};
};

void Check(cudaError_t error);

template <typename T>
DeviceView<T> FirstRows(DeviceView<T> view, int rows) {
  return {view.data, rows, view.cols, view.stride};
}

}  // namespace plexus::cuda::harness
