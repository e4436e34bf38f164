#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "common/checkpoint/safetensors.h"
#include "common/models/recipe/model.h"
#include "common/tokenizer/tokenizer.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/temp_dir.h"

namespace plexus::fuzz {
namespace {

using Halves = std::pair<std::string_view, std::string_view>;

Halves SplitAtZero(std::string_view input) {
  return absl::StrSplit(input, absl::MaxSplits('\0', 1));
}

std::filesystem::path Write(std::string_view name, std::string_view content) {
  static const TempDir folder;
  return folder.Write(name, content);
}

// RoPE's factors come early in the data, and must be positive. The rest is a hole.
std::filesystem::path WriteWithData(std::string_view name, std::string_view header) {
  std::filesystem::path path = Write(name, std::string(header) + std::string(256 << 10, '\x3F'));
  std::filesystem::resize_file(path, header.size() + (64 << 20));
  return path;
}

void ReadSmallTensors(const TensorIndex& tensors) {
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.type || tensor.size() > 1024) continue;
    std::vector<float> values(tensor.size());
    CHECK_OK(ReadValues(tensor, 0, values)) << name;
  }
}

bool Encode(std::string_view json, std::string_view text) {
  const auto tokenizer = Tokenizer::FromJson(json);
  if (!tokenizer.ok()) return false;
  MarkedText marked{std::string(text), {}};
  if (!text.empty()) marked.untrusted = {{0, text.size()}};
  const auto ids = (*tokenizer)->Encode(marked);
  if (!ids.ok()) return false;
  for (const TokenId id : *ids) {
    CHECK(id >= 0 && id < (*tokenizer)->size());
    CHECK(!(*tokenizer)->IsControl(id)) << "a user's text became a control token";
  }
  return true;
}

}  // namespace

bool OpenGgufHeaders(std::string_view input) {
  const size_t second = input.find("GGUF", 1);
  ModelOptions options{.projector = ""};
  if (second != std::string_view::npos) {
    options.projector = WriteWithData("mmproj.gguf", input.substr(second));
  }
  const auto model = OpenModel(WriteWithData("model.gguf", input.substr(0, second)), options);
  if (!model.ok()) return false;
  ReadSmallTensors(model->tensors);
  const auto assets = model->read_text_assets();
  return assets.ok() && Encode(assets->tokenizer_json, "one two <bos> é");
}

bool OpenSafetensors(std::string_view input) {
  const auto tensors = ReadSafetensors(Write("model.safetensors", input));
  if (tensors.ok()) ReadSmallTensors(*tensors);
  return tensors.ok();
}

bool ReadConfigs(std::string_view input) {
  const auto [first, second] = SplitAtZero(input);
  const auto model = Config::Parse("config.json", first);
  const auto processor = Config::Parse("processor_config.json", second);
  if (!model.ok() || !processor.ok()) return false;
  const auto recipe = ReadRecipe({*model, *processor, *processor});
  return recipe.ok() && !Describe(*recipe).empty();
}

bool Tokenize(std::string_view input) {
  const auto [json, text] = SplitAtZero(input);
  return Encode(json, text);
}

}  // namespace plexus::fuzz
