#include "services/media/png.h"

#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace plexus {

std::optional<std::string> StripPng(std::string_view file, bool keeps_exif) {
  constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";
  constexpr size_t kFramingBytes = 12;  // A chunk's length, name and checksum.
  constexpr std::string_view kExifAsText = "Raw profile type exif";
  if (!file.starts_with(kPngSignature)) return std::nullopt;
  file.remove_prefix(kPngSignature.size());

  std::string kept(kPngSignature);
  bool is_worth_retrying = false;
  for (std::string_view name; name != "IEND" && !file.empty();) {
    if (file.size() < kFramingBytes) return std::nullopt;
    const size_t size = kFramingBytes + AV_RB32(file.data());
    if (size > file.size()) return std::nullopt;
    name = file.substr(4, 4);
    const bool is_exif = name == "eXIf" || file.substr(8).starts_with(kExifAsText);
    // A name in lower case marks a chunk that readers may ignore.
    if (!absl::ascii_islower(name[0]) || name == "tRNS" || (keeps_exif && is_exif)) {
      kept += file.substr(0, size);
    } else {
      is_worth_retrying |= keeps_exif || is_exif;
    }
    file.remove_prefix(size);
  }
  return is_worth_retrying ? std::optional(std::move(kept)) : std::nullopt;
}

}  // namespace plexus
