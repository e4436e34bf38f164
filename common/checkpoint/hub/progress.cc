#include "common/checkpoint/hub/progress.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"

namespace plexus {
namespace {

constexpr int kBarWidth = 30;
constexpr absl::Duration kRedrawInterval = absl::Milliseconds(100);

}  // namespace

std::string FormatDownloadSize(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return absl::StrFormat("%.2f GB", size / 1e9);
  if (size >= 1e6) return absl::StrFormat("%.1f MB", size / 1e6);
  return absl::StrFormat("%.1f kB", size / 1e3);
}

DownloadProgress::DownloadProgress(std::string_view model, int64_t total_bytes, bool enabled)
    : total_(total_bytes), enabled_(enabled), terminal_(isatty(STDERR_FILENO) == 1) {
  Note(absl::StrFormat("Downloading %s (%s)", model, FormatDownloadSize(total_)));
}

DownloadProgress::~DownloadProgress() { EndBar(); }

void DownloadProgress::Update(int64_t bytes) {
  if (!enabled_ || total_ == 0) return;
  const int64_t done = finished_ + bytes;
  const int percent = static_cast<int>(static_cast<double>(done) / total_ * 100);
  const auto text = [&] {
    return absl::StrFormat("%3d%%  %s of %s", percent, FormatDownloadSize(done),
                           FormatDownloadSize(total_));
  };
  if (!terminal_) {
    if (percent / 10 <= tenths_shown_) return;
    tenths_shown_ = percent / 10;
    Note(text());
  } else if (const absl::Time now = absl::Now(); done == total_ || now - drawn_ > kRedrawInterval) {
    drawn_ = now;
    bar_open_ = true;
    absl::FPrintF(stderr, "\r[%-*s] %s\x1B[K", kBarWidth,
                  std::string(percent * kBarWidth / 100, '='), text());
  }
}

void DownloadProgress::FinishFile(int64_t size) {
  finished_ += size;
  Update(0);
}

void DownloadProgress::Note(std::string_view text) {
  EndBar();
  if (enabled_) absl::FPrintF(stderr, "%s\n", text);
}

void DownloadProgress::EndBar() {
  if (std::exchange(bar_open_, false)) std::fputc('\n', stderr);
}

}  // namespace plexus
