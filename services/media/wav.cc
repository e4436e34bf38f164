#include "services/media/wav.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"

namespace plexus {
namespace {

constexpr uint32_t kInteger = 1;
constexpr uint32_t kFloat = 3;
constexpr uint32_t kExtensible = 0xFFFE;
constexpr size_t kRiffHeaderBytes = 12;
constexpr size_t kChunkHeaderBytes = 8;
// Fewer stray bytes than this after the samples are padding, and hold no sound worth the name.
constexpr size_t kMostStrayBytes = 1024;

struct Wav {
  bool big_endian = false;
  uint32_t encoding = 0;
  uint32_t channels = 0;
  uint32_t rate = 0;
  uint32_t sample_bytes = 0;
  std::string_view samples;
  std::string_view after_samples;
};

uint64_t ReadNumber(std::string_view bytes, bool big_endian) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

void AppendNumber(uint32_t value, int bytes, std::string& out) {
  for (int i = 0; i < bytes; ++i) out.push_back(static_cast<char>(value >> (8 * i)));
}

void ReadFormat(std::string_view chunk, Wav& wav) {
  const auto field = [&](size_t offset, size_t size) -> uint32_t {
    return offset + size > chunk.size() ? 0
                                        : ReadNumber(chunk.substr(offset, size), wav.big_endian);
  };
  wav.encoding = field(0, 2) == kExtensible ? field(24, 4) : field(0, 2);
  wav.channels = field(2, 2);
  wav.rate = field(4, 4);
  wav.sample_bytes = wav.channels == 0 ? 0 : field(12, 2) / wav.channels;
}

bool StartsWav(std::string_view bytes) {
  return bytes.size() >= kRiffHeaderBytes && bytes.substr(8, 4) == "WAVE" &&
         (bytes.starts_with("RIFF") || bytes.starts_with("RIFX") || bytes.starts_with("RF64"));
}

bool ContainsWav(std::string_view bytes) {
  for (size_t at = 7; (at = bytes.find("WAVE", at + 1)) != std::string_view::npos;) {
    if (StartsWav(bytes.substr(at - 8))) return true;
  }
  return false;
}

std::optional<Wav> Parse(std::string_view file) {
  if (!StartsWav(file)) return std::nullopt;
  Wav wav{.big_endian = file.starts_with("RIFX")};
  std::string_view rest = file.substr(kRiffHeaderBytes);
  std::optional<size_t> rf64_size;
  while (rest.size() >= kChunkHeaderBytes) {
    const std::string_view name = rest.substr(0, 4);
    const size_t size = ReadNumber(rest.substr(4, 4), wav.big_endian);
    rest.remove_prefix(kChunkHeaderBytes);
    if (name == "data") {
      // A writer that cannot go back to its header leaves the size as 0, or as a huge number.
      const size_t declared = rf64_size.value_or(size);
      wav.samples = declared == 0 ? rest : rest.substr(0, declared);
      wav.after_samples = rest.substr(wav.samples.size());
      return wav;
    }
    if (name == "ds64" && file.starts_with("RF64") && rest.size() >= 16) {
      rf64_size = ReadNumber(rest.substr(8, 8), /*big_endian=*/false);
    }
    if (name == "fmt ") ReadFormat(rest.substr(0, size), wav);
    rest.remove_prefix(std::min(rest.size(), size + size % 2));
  }
  return std::nullopt;
}

// The size of the chunk that `bytes` start with, or 0 if they start with none.
size_t ChunkBytes(std::string_view bytes, bool big_endian) {
  if (bytes.size() < kChunkHeaderBytes || StartsWav(bytes) ||
      !std::ranges::all_of(bytes.substr(0, 4), absl::ascii_isprint)) {
    return 0;
  }
  const size_t size = kChunkHeaderBytes + ReadNumber(bytes.substr(4, 4), big_endian);
  return size <= bytes.size() ? size : 0;
}

// Whether the bytes after the samples are something other than tags or padding.
bool HoldsMoreSound(const Wav& wav) {
  std::string_view rest = wav.after_samples;
  while (rest.size() > kMostStrayBytes) {
    // Writers differ on whether a byte of padding follows a chunk of odd size.
    const std::string_view next = rest.substr(rest.front() == '\0' ? 1 : 0);
    if (next.starts_with("ID3") || next.starts_with("APETAGEX")) {
      return ContainsWav(next);
    }
    const size_t size = ChunkBytes(next, wav.big_endian);
    if (size == 0) return rest.find_first_not_of('\0') != std::string_view::npos;
    rest = next.substr(size);
  }
  return false;
}

bool NeedsRewriting(const Wav& wav) {
  if (wav.encoding != kInteger && wav.encoding != kFloat) return false;
  if (wav.sample_bytes == 0 || wav.sample_bytes > 8) return false;
  return wav.big_endian || (wav.sample_bytes > 4 && wav.sample_bytes < 8);
}

std::string Rewrite(const Wav& wav) {
  // The top 32 bits of an integer are more than a float can hold.
  const uint32_t kept =
      wav.encoding == kInteger ? std::min(wav.sample_bytes, 4u) : wav.sample_bytes;
  const size_t count = wav.samples.size() / wav.sample_bytes;
  std::string out = "RIFF";
  AppendNumber(36 + count * kept, 4, out);
  out += "WAVEfmt ";
  AppendNumber(16, 4, out);
  AppendNumber(wav.encoding, 2, out);
  AppendNumber(wav.channels, 2, out);
  AppendNumber(wav.rate, 4, out);
  AppendNumber(wav.rate * wav.channels * kept, 4, out);
  AppendNumber(wav.channels * kept, 2, out);
  AppendNumber(8 * kept, 2, out);
  out += "data";
  AppendNumber(count * kept, 4, out);
  for (size_t i = 0; i < count; ++i) {
    const std::string_view sample = wav.samples.substr(i * wav.sample_bytes, wav.sample_bytes);
    if (wav.big_endian) {
      out.append(sample.rend() - kept, sample.rend());
    } else {
      out.append(sample.end() - kept, sample.end());
    }
  }
  return out;
}

}  // namespace

absl::StatusOr<std::optional<std::string>> RewriteUnusualWav(std::string_view file) {
  const std::optional<Wav> wav = Parse(file);
  if (!wav) return std::nullopt;
  if (HoldsMoreSound(*wav)) {
    return Invalid(
        "the WAV file is damaged: %d bytes follow the %d bytes of samples that its header "
        "declares; if it is several files joined together, send them apart",
        wav->after_samples.size(), wav->samples.size());
  }
  if (!NeedsRewriting(*wav)) return std::nullopt;
  return Rewrite(*wav);
}

}  // namespace plexus
