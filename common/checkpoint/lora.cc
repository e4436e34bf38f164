#include "common/checkpoint/lora.h"

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/checkpoint/config.h"
#include "common/checkpoint/fingerprint.h"
#include "common/checkpoint/safetensors.h"

namespace plexus {
namespace {

constexpr std::string_view kDown = ".lora_A.weight";
constexpr std::string_view kUp = ".lora_B.weight";

void CheckIsPlainLora(const Config& config) {
  if (config["peft_type"].String() != "LORA") config["peft_type"].Refuse("only LORA is supported");
  for (const char* key : {"use_dora", "use_qalora", "lora_bias", "fan_in_fan_out", "arrow_config",
                          "layer_replication", "alora_invocation_tokens", "target_parameters",
                          "trainable_token_indices"}) {
    config[key].RefuseIfSet();
  }
  const Config init = config["init_lora_weights"];
  for (const char* method : {"pissa", "olora", "corda", "loftq", "lora_ga"}) {
    if (init.is_string() && absl::StartsWithIgnoreCase(init.String(), method)) {
      init.Refuse("that changes the base weights; save the adapter as plain LoRA");
    }
  }
}

// What the product of an adapter's two matrices is multiplied by.
float ScaleOf(const Config& config, std::string_view module, int64_t rank) {
  double alpha = config["lora_alpha"].Number(8);
  for (const auto& [name, value] : config["alpha_pattern"].Members()) {
    if (name.find_first_of("^$*+?|()[]\\") != std::string::npos) {
      value.Refuse("only plain names of modules are supported here");
    }
    if (module == name || module.ends_with("." + name)) alpha = value.Number();
  }
  const auto divisor = static_cast<double>(rank);
  return static_cast<float>(alpha /
                            (config["use_rslora"].Flag(false) ? std::sqrt(divisor) : divisor));
}

// An adapter may have been trained on the backbone alone, or beside the towers.
TensorIndex::iterator FindBase(std::string_view name, TensorIndex& tensors) {
  constexpr std::string_view kBeside = "model.language_model.layers.";
  constexpr std::string_view kAlone = "model.layers.";
  auto found = tensors.find(name);
  for (const auto& names : {std::pair(kAlone, kBeside), std::pair(kBeside, kAlone)}) {
    if (found == tensors.end()) found = tensors.find(absl::StrReplaceAll(name, {names}));
  }
  return found;
}

// Older versions of transformers kept these in layers that borrow their keys and values.
bool IsUnusedKv(std::string_view name, TensorIndex& tensors) {
  const std::string query = absl::StrReplaceAll(name, {{"k_proj", "q_proj"}, {"v_proj", "q_proj"}});
  return FindBase(query, tensors) != tensors.end();
}

// base + scale * up * down
StoredTensor Merged(const StoredTensor& base, const StoredTensor& down, const StoredTensor& up,
                    float scale, DType type) {
  const int64_t rank = down.shape[0];
  const int64_t cols = down.size() / rank;
  StoredTensor view = base;
  view.type = type;
  view.reader = [=](int64_t first, int64_t count, std::byte* out) -> absl::Status {
    CHECK(first % cols == 0 && count % cols == 0);
    std::vector<float> values(count);
    std::vector<float> downs(down.size());
    std::vector<float> ups(count / cols * rank);
    RETURN_IF_ERROR(ReadValues(base, first, values));
    RETURN_IF_ERROR(ReadValues(down, 0, downs));
    RETURN_IF_ERROR(ReadValues(up, first / cols * rank, ups));
    for (int64_t i = 0; i < std::ssize(ups); ++i) {
      const float factor = scale * ups[i];
      const float* from = &downs[i % rank * cols];
      float* row = &values[i / rank * cols];
      for (int64_t col = 0; col < cols; ++col) row[col] += factor * from[col];
    }
    Narrow(type, values, out);
    return absl::OkStatus();
  };
  return view;
}

absl::Status AnotherModel(std::string_view name, const Shape& shape, const StoredTensor& base) {
  return Invalid("%s has shape [%s], which does not fit the model's [%s]; it is for another model",
                 name, absl::StrJoin(shape, ", "), absl::StrJoin(base.shape, ", "));
}

// `key` is as the adapter has it. Returns the scale, or 0 if nothing is scaled.
absl::StatusOr<float> Apply(std::string_view key, const TensorIndex& adapter, const Config& config,
                            Precision precision, TensorIndex& tensors) {
  const StoredTensor& tensor = adapter.find(key)->second;
  if (!tensor.type || tensor.size() == 0)
    return Invalid("%s must hold F32, F16 or BF16 values", key);
  if (absl::StrContains(key, "embed_tokens") || absl::StrContains(key, "lm_head")) {
    return Invalid("%s changes an embedding or the head; merge this adapter in Python", key);
  }
  std::string_view module = key;
  const bool is_up = absl::ConsumeSuffix(&module, kUp);
  const bool is_down = absl::ConsumeSuffix(&module, kDown);
  const auto other = adapter.find(absl::StrCat(module, is_up ? kDown : kUp));
  if ((is_up || is_down) && other == adapter.end()) return Invalid("%s lacks its other half", key);
  if (is_down) return 0;  // It has been checked by the time its other half comes.

  absl::ConsumePrefix(&module, "base_model.model.");
  const std::string name = is_up ? absl::StrCat(module, ".weight")
                                 : absl::StrReplaceAll(module, {{".base_layer.", "."}});
  const auto found = FindBase(name, tensors);
  if (found == tensors.end() && IsUnusedKv(name, tensors)) return 0;
  if (found == tensors.end() || !found->second.type) {
    return Invalid("it changes %s, which the model does not have; it is for another model", name);
  }
  StoredTensor& base = found->second;
  if (!is_up) {  // One of modules_to_save, or a bias.
    if (tensor.shape != base.shape) return AnotherModel(key, tensor.shape, base);
    base = tensor;
    return 0;
  }
  const StoredTensor& down = other->second;
  if (base.shape.size() < 2 || down.shape.size() != base.shape.size() ||
      down.size() / down.shape[0] * base.shape[0] != base.size()) {
    return AnotherModel(other->first, down.shape, base);
  }
  if (tensor.size() != base.shape[0] * down.shape[0]) return AnotherModel(key, tensor.shape, base);
  const float scale = ScaleOf(config, module, down.shape[0]);
  const DType quick = IsQuantized(base.dtype()) ? DType::kQ8_0 : base.dtype();
  base = Merged(base, down, tensor, scale, precision == Precision::kExact ? DType::kF32 : quick);
  return scale;
}

}  // namespace

absl::StatusOr<std::string> MergeLora(const std::filesystem::path& folder, Precision precision,
                                      TensorIndex& tensors) {
  ASSIGN_OR_RETURN(const Config config, Config::Read(folder / "adapter_config.json"));
  CheckIsPlainLora(config);
  RETURN_IF_ERROR(config.status());
  const std::filesystem::path file = folder / "adapter_model.safetensors";
  ASSIGN_OR_RETURN(const TensorIndex adapter, ReadSafetensors(file));
  if (adapter.empty()) return Invalid("%s holds no tensors", file.string());
  std::string scales;
  for (const auto& [key, tensor] : adapter) {
    ASSIGN_OR_RETURN(const float scale,
                     At(file.string(), Apply(key, adapter, config, precision, tensors)));
    absl::StrAppendFormat(&scales, "%a ", scale);
  }
  RETURN_IF_ERROR(config.status());
  return Fingerprint(adapter, scales);
}

}  // namespace plexus
