#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace plexus {

// Shows a download on standard error: a bar on a terminal, and elsewhere a line for each tenth.
class DownloadProgress {
 public:
  DownloadProgress(std::string_view model, int64_t total_bytes, bool enabled);
  DownloadProgress(const DownloadProgress&) = delete;
  DownloadProgress& operator=(const DownloadProgress&) = delete;
  ~DownloadProgress();

  // Files come one after another. `bytes` is how much of the current one is on disk.
  void Update(int64_t bytes);
  void FinishFile(int64_t size);

  // Prints a line of its own.
  void Note(std::string_view text);

 private:
  void EndBar();

  const int64_t total_;
  const bool enabled_;
  const bool terminal_;
  int64_t finished_ = 0;
  int tenths_shown_ = 0;
  bool bar_open_ = false;
  absl::Time drawn_ = absl::InfinitePast();
};

// Such as "271.2 MB".
std::string FormatDownloadSize(int64_t bytes);

}  // namespace plexus
