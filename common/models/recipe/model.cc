#include "common/models/recipe/model.h"

#include <utility>

#include "common/checkpoint/fingerprint.h"
#include "common/checkpoint/gguf/gguf.h"
#include "common/checkpoint/lora.h"
#include "common/models/recipe/families.h"

namespace plexus {
namespace {

absl::StatusOr<Checkpoint> OpenCheckpoint(const std::filesystem::path& path,
                                          const ModelOptions& options) {
  if (IsGguf(path)) return OpenGguf(path, options.projector);
  if (options.projector && !options.projector->empty()) {
    return Invalid("--mmproj is for GGUF models, and %s is not one", path.string());
  }
  return OpenFolder(path);
}

}  // namespace

absl::StatusOr<Recipe> ReadRecipe(const ConfigFiles& files) {
  Recipe recipe;
  const std::string type = files.model["model_type"].String();
  if (type == "gemma3n" || type == "gemma3n_text") {
    recipe = Gemma3nRecipe(files);
  } else if (type == "gemma4" || type == "gemma4_text") {
    recipe = Gemma4Recipe(files);
  } else if (type == "llama") {
    recipe = LlamaRecipe(files);
  } else if (type == "qwen3") {
    recipe = Qwen3Recipe(files);
  } else {
    files.model["model_type"].Refuse("Plexus runs only gemma3n, gemma4, llama and qwen3");
  }
  for (const Config& file : {files.model, files.processor, files.preprocessor}) {
    RETURN_IF_ERROR(file.status());
  }
  return recipe;
}

absl::StatusOr<Model> OpenModel(const std::filesystem::path& path, const ModelOptions& options) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpoint(path, options));
  Model model{.path = path,
              .options = options,
              .tensors = std::move(checkpoint.tensors),
              .read_text_assets = std::move(checkpoint.read_text_assets)};
  ASSIGN_OR_RETURN(model.recipe, ReadRecipe(checkpoint.configs));
  std::string settings =
      absl::StrFormat("%s precision %d quantization %d", Describe(model.recipe),
                      static_cast<int>(options.precision), static_cast<int>(options.quantization));
  if (!options.lora.empty()) {
    ASSIGN_OR_RETURN(const std::string adapter,
                     MergeLora(options.lora, options.precision, model.tensors));
    settings += " lora " + adapter;
  }
  ASSIGN_OR_RETURN(model.fingerprint, Fingerprint(model.tensors, settings));
  return model;
}

}  // namespace plexus
