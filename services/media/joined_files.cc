#include "services/media/joined_files.h"

#include <cstddef>
#include <cstdint>

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace plexus {
namespace {

using std::string_view_literals::operator""sv;

// How a format's files start. Sound has too few bytes to hold one by chance.
struct Signature {
  std::string_view format;
  std::string_view at_0;
  std::string_view at_8;

  bool Starts(std::string_view bytes) const {
    return bytes.size() > 8 && bytes.starts_with(at_0) && bytes.substr(8).starts_with(at_8);
  }

  bool RepeatsIn(std::string_view file) const {
    if (!Starts(file)) return false;
    for (size_t at = 0; (at = file.find(at_0, at + 1)) != std::string_view::npos;) {
      if (Starts(file.substr(at))) return true;
    }
    return false;
  }
};

constexpr Signature kSignatures[] = {
    {"AIFF", "FORM", "AIF"},
    {"CAF", "caff", "desc"},
    {"FLV", "FLV\x01", "\x09\0\0\0\0"sv},
    {"Wave64", "riff\x2E\x91\xCF\x11", "\xA5\xD6\x28\xDB"},
    {"Windows Media", "\x30\x26\xB2\x75\x8E\x66\xCF\x11", "\xA6\xD9\x00\xAA"sv},
};

bool IsJoinedMp4(std::string_view file) {
  constexpr size_t kLongHeaderBytes = 16;
  if (file.size() < kLongHeaderBytes || file.substr(4, 4) != "ftyp") return false;
  for (int movies = 0; file.size() >= kLongHeaderBytes;) {
    if (file.substr(4, 4) == "moov" && ++movies > 1) return true;
    const uint64_t size =
        AV_RB32(file.data()) == 1 ? AV_RB64(file.data() + 8) : AV_RB32(file.data());
    if (size < 8 || size > file.size()) break;
    file.remove_prefix(size);
  }
  return false;
}

absl::Status Joined(std::string_view format) {
  return Invalid("the file is several %s files joined together; send them apart", format);
}

}  // namespace

absl::Status CheckNotJoined(std::string_view file) {
  for (const Signature& signature : kSignatures) {
    if (signature.RepeatsIn(file)) return Joined(signature.format);
  }
  return IsJoinedMp4(file) ? Joined("MP4") : absl::OkStatus();
}

}  // namespace plexus
