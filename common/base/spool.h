#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace plexus {

// Bytes that may be too many for memory. Beyond the first megabyte they go to a nameless file in
// TMPDIR. Not thread-safe.
class Spool {
 public:
  Spool() = default;
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  // The content of a file or a pipe.
  static absl::StatusOr<std::unique_ptr<Spool>> Read(const std::string& path);

  // Not after View().
  absl::Status Append(std::string_view bytes);

  size_t size() const { return written_ + held_.size(); }

  // All the bytes, valid as long as the spool. Those that are read count as the process's memory
  // until Unload().
  absl::StatusOr<std::string_view> View();
  void Unload() const;

 private:
  absl::Status Flush();

  std::string held_;
  int descriptor_ = -1;
  size_t written_ = 0;
  void* mapped_ = nullptr;
};

}  // namespace plexus
