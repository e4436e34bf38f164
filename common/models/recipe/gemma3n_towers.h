#pragma once

#include "common/models/recipe/families.h"

namespace plexus {

AudioRecipe ReadGemma3nAudio(const ConfigFiles& files, const EmbedderSpec& embedder);
VisionRecipe ReadGemma3nVision(const ConfigFiles& files, const EmbedderSpec& embedder);

}  // namespace plexus
