#include "common/checkpoint/safetensors.h"

#include <fstream>

#include "common/base/integers.h"
#include "common/checkpoint/config.h"
#include "nlohmann/json.hpp"

namespace plexus {
namespace {

// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
constexpr Config::Range kOffsets = {0, int64_t{1} << 60};

absl::StatusOr<std::string> ReadHeader(const File& file) {
  const std::string name = file.path().string();
  std::string start(std::min<int64_t>(file.size(), 32), '\0');
  RETURN_IF_ERROR(file.Read(0, std::as_writable_bytes(std::span(start))));
  if (start.starts_with("version https://git-lfs")) {
    return Invalid("%s is a Git LFS pointer, not the weights; run `git lfs pull`", name);
  }
  uint64_t size = 0;
  start.copy(reinterpret_cast<char*>(&size), sizeof(size));
  if (start.size() <= sizeof(size) || start[sizeof(size)] != '{' || size > kMaxHeaderBytes) {
    return Invalid("%s is not a safetensors file", name);
  }
  if (size > file.size() - sizeof(size)) {
    return Invalid("%s is truncated within its header; download it again", name);
  }
  std::string header(size, '\0');
  RETURN_IF_ERROR(file.Read(sizeof(size), std::as_writable_bytes(std::span(header))));
  return header;
}

StoredTensor ReadEntry(const Config& entry) {
  StoredTensor tensor{.type_name = entry["dtype"].String()};
  for (const DType type : {DType::kF32, DType::kF16, DType::kBF16}) {
    if (tensor.type_name == Name(type)) tensor.type = type;
  }

  int64_t values = 1;
  for (const Config& extent : entry["shape"].Items()) {
    tensor.shape.push_back(extent.Int({}, {0, kOffsets.max / std::max<int64_t>(values, 1)}));
    values *= tensor.shape.back();
  }

  const std::vector<Config> offsets = entry["data_offsets"].Items();
  if (offsets.size() != 2) {
    entry["data_offsets"].Refuse("it must be a list of 2");
    return tensor;
  }
  tensor.offset = offsets[0].Int({}, kOffsets);
  tensor.bytes = offsets[1].Int({}, {tensor.offset, kOffsets.max}) - tensor.offset;
  if (tensor.type && tensor.bytes != ByteSize(*tensor.type, values)) {
    offsets[1].Refuse(absl::StrFormat("its shape needs %d bytes", ByteSize(*tensor.type, values)));
  }
  return tensor;
}

}  // namespace

absl::StatusOr<TensorIndex> ReadSafetensors(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Open(path));
  ASSIGN_OR_RETURN(const std::string text, ReadHeader(*file));
  ASSIGN_OR_RETURN(const Config header, Config::Parse("the header of " + path.string(), text));

  TensorIndex tensors;
  for (const auto& [name, entry] : header.Members()) {
    if (name == "__metadata__") continue;
    StoredTensor tensor = ReadEntry(entry);
    RETURN_IF_ERROR(header.status());
    tensor.file = file;
    tensor.offset += sizeof(uint64_t) + text.size();
    tensors.emplace(name, std::move(tensor));
  }
  RETURN_IF_ERROR(CheckPlaces(tensors));
  return tensors;
}

absl::Status WriteSafetensors(const std::filesystem::path& path,
                              std::span<const TensorToWrite> tensors) {
  nlohmann::json entries = nlohmann::json::object();
  size_t end = 0;
  for (const TensorToWrite& tensor : tensors) {
    entries[tensor.name] = {{"dtype", tensor.type_name},
                            {"shape", tensor.shape},
                            {"data_offsets", {end, end + tensor.data.size()}}};
    end += tensor.data.size();
  }
  std::string header = entries.dump();
  header.resize(RoundUp(std::ssize(header), 8), ' ');
  const uint64_t size = header.size();

  std::ofstream out(path, std::ios::binary);
  out.write(reinterpret_cast<const char*>(&size), sizeof(size)) << header;
  for (const TensorToWrite& tensor : tensors) {
    out.write(reinterpret_cast<const char*>(tensor.data.data()), std::ssize(tensor.data));
  }
  out.close();
  return out ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

}  // namespace plexus
