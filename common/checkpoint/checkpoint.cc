#include "common/checkpoint/checkpoint.h"

#include <set>

#include "common/checkpoint/mlx.h"
#include "common/checkpoint/safetensors.h"

namespace plexus {
namespace {

constexpr char kSingleFile[] = "model.safetensors";
constexpr char kIndexFile[] = "model.safetensors.index.json";

absl::StatusOr<TensorIndex> IndexShards(const std::filesystem::path& index_file) {
  ASSIGN_OR_RETURN(const Config index, Config::Read(index_file));
  std::set<std::string> shards;
  for (const auto& [name, shard] : index["weight_map"].Members()) {
    if (shard.String().find('/') != std::string::npos) shard.Refuse("it must be in this folder");
    shards.insert(shard.String());
  }
  if (shards.empty()) index["weight_map"].Refuse("it must name the files of the weights");
  RETURN_IF_ERROR(index.status());

  TensorIndex tensors;
  for (const std::string& shard : shards) {
    ASSIGN_OR_RETURN(TensorIndex more, ReadSafetensors(index_file.parent_path() / shard));
    RETURN_IF_ERROR(MergeTensors(std::move(more), tensors));
  }
  return tensors;
}

}  // namespace

bool HasSafetensors(const std::filesystem::path& folder) {
  return !IsAbsent(folder / kSingleFile) || !IsAbsent(folder / kIndexFile);
}

absl::StatusOr<TensorIndex> IndexWeights(const std::filesystem::path& folder) {
  if (!IsAbsent(folder / kSingleFile)) return ReadSafetensors(folder / kSingleFile);
  if (!IsAbsent(folder / kIndexFile)) return IndexShards(folder / kIndexFile);
  return absl::NotFoundError(
      absl::StrFormat("%s has neither %s nor %s", folder.string(), kSingleFile, kIndexFile));
}

absl::StatusOr<Checkpoint> OpenFolder(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const Config config, Config::Read(folder / "config.json"));
  ASSIGN_OR_RETURN(const Config processor, Config::ReadIfPresent(folder / "processor_config.json"));
  ASSIGN_OR_RETURN(const Config preprocessor,
                   Config::ReadIfPresent(folder / "preprocessor_config.json"));
  // MLX writes its settings under both names.
  if (!config["quantization"].present()) config["quantization_config"].RefuseIfSet();
  RETURN_IF_ERROR(config.status());

  ASSIGN_OR_RETURN(TensorIndex tensors, IndexWeights(folder));
  if (IsMlx(config, tensors)) {
    ASSIGN_OR_RETURN(tensors, FromMlx(config, std::move(tensors)));
  }
  return Checkpoint{{config, processor, preprocessor}, std::move(tensors), [folder] {
                      return ReadTextAssets(folder);
                    }};
}

}  // namespace plexus
