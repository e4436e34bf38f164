#include "common/models/recipe/gemma3n_towers.h"

#include "common/base/integers.h"
#include "common/models/recipe/decoder_config.h"
#include "common/models/recipe/media_config.h"
#include "common/models/recipe/mobilenet.h"

namespace plexus {
namespace {

constexpr char kMargin[] = "\n\n";

// Refuses an integer that is there and is not `wanted`.
void Require(const Config& value, int64_t wanted, std::string_view why) {
  if (value.Int(wanted) != wanted) value.Refuse(absl::StrFormat("it must be %d, %s", wanted, why));
}

// The same for each number of a list of pairs.
void RequireAll(const Config& pairs, int64_t wanted) {
  for (const Config& pair : pairs.Items()) {
    for (const Config& value : pair.Items()) Require(value, wanted, "the only one implemented");
  }
}

ConformerSpec ReadConformer(const Config& audio, int hidden) {
  audio["conf_attention_context_right"].RefuseIfSet();
  ConformerSpec spec;
  spec.hidden = hidden;
  spec.blocks = audio["conf_num_hidden_layers"].Int(12, kLayerCounts);
  spec.heads = audio["conf_num_attention_heads"].Int(8, kHeadCounts);
  if (hidden % spec.heads != 0 || hidden % 2 != 0) {
    audio["hidden_size"].Refuse("it must be even and a multiple of conf_num_attention_heads");
  }
  // The chunk size only says how transformers computes this window.
  spec.keys_seen = audio["conf_attention_context_left"].Int(13, {1, 1024});
  spec.conv_kernel = audio["conf_conv_kernel_size"].Int(5, {1, 1024});
  spec.score_cap = audio["conf_attention_logit_cap"].Positive(50);
  spec.residual_weight = audio["conf_residual_weight"].Number(0.5);
  spec.clip = audio["gradient_clipping"].Positive(1e10);
  spec.norm_epsilon = audio["rms_norm_eps"].Positive(1e-6);
  return spec;
}

}  // namespace

AudioRecipe ReadGemma3nAudio(const ConfigFiles& files, const EmbedderSpec& embedder) {
  const Config audio = files.model["audio_config"];
  RequireAll(audio["sscp_conv_kernel_size"], 3);
  RequireAll(audio["sscp_conv_stride_size"], 2);
  const Gemma3nAudioSpec tower{
      .conv_norm_epsilon = static_cast<float>(audio["sscp_conv_group_norm_eps"].Positive(1e-3)),
      .reduction = static_cast<int>(audio["conf_reduction_factor"].Int(4, {1, 1024})),
      .embedder = embedder};

  AudioFeatureSpec features = ReadAudioFeatures(
      files.processor["feature_extractor"].Or(files.preprocessor), {.frame_ms = 32,
                                                                    .fft_overdrive = true,
                                                                    .preemphasis = 0.97,
                                                                    .min_frequency = 125,
                                                                    .max_frequency = 7600,
                                                                    .floor = 1e-5});
  Require(audio["input_feat_size"], features.mel_bins, "the processor's feature_size");
  features.pad_to_multiple = 128;
  features.rounds_window = true;
  features.floor_mode = AudioFeatureSpec::Floor::kMax;
  features.frames_per_row = 4 * tower.reduction;
  const Config rows = files.model["audio_soft_tokens_per_image"];
  features.fixed_rows = rows.Int(188, {1, 1 << 16});
  Require(files.processor["audio_seq_length"], features.fixed_rows,
          "the model's audio_soft_tokens_per_image");
  // A clip may have no more frames than its rows stand for.
  const int64_t most_frames = int64_t{features.fixed_rows} * features.frames_per_row;
  const int64_t most_samples = most_frames * features.hop_length + features.frame_length;
  features.max_samples = std::min<int64_t>(features.max_samples, most_samples / 128 * 128);

  AudioRecipe recipe{.features = features,
                     .markers = {"boa_token", "audio_token", "eoa_token", kMargin},
                     .conformer = ReadConformer(audio, embedder.width),
                     .family = tower};
  ReadConvChannels(audio["sscp_conv_channel_size"], recipe);
  return recipe;
}

VisionRecipe ReadGemma3nVision(const ConfigFiles& files, const EmbedderSpec& embedder) {
  const Config vision = files.model["vision_config"];
  if (vision["architecture"].String("mobilenetv5_300m_enc") != "mobilenetv5_300m_enc") {
    vision["architecture"].Refuse("Plexus implements only mobilenetv5_300m_enc");
  }
  Require(vision["hidden_size"], kMobileNetWidth, "the width of the tower's output");
  const Config arguments = vision["model_args"];
  for (const auto& [name, value] : arguments.Members()) {
    if (name != "channel_multiplier" && name != "stem_size" && name != "msfa_output_resolution") {
      value.Refuse("Plexus does not implement that option");
    }
  }
  const double multiplier = arguments["channel_multiplier"].Positive(1);
  if (multiplier > 8) arguments["channel_multiplier"].Refuse("it must be at most 8");
  MobileNetSpec tower =
      MobileNet300m(std::min(multiplier, 8.0), arguments["stem_size"].Int(64, {1, 4096}));
  tower.embedder = embedder;

  const int64_t side = arguments["msfa_output_resolution"].Int(16, {1, 256});
  Require(files.model["vision_soft_tokens_per_image"], side * side,
          "the rows of the tower's output");
  Require(files.processor["image_seq_length"], side * side, "the rows of the tower's output");
  const Config processor = files.processor["image_processor"].Or(files.preprocessor);
  const int pixels = processor["size"]["height"].Int(768, {kMobileNetStride, 4096});
  Require(processor["size"]["width"], pixels, "as the height is");
  // The last map must double into the one before, and that must divide into the rows.
  if (pixels % kMobileNetStride != 0 || pixels / (kMobileNetStride / 2) % side != 0) {
    processor["size"].Refuse(absl::StrFormat("its sides must be multiples of %d and of %d",
                                             kMobileNetStride, kMobileNetStride / 2 * side));
  }

  VisionRecipe recipe{.image = {.row_pixels = static_cast<int>(DivideUp(pixels, side)),
                                .fixed_size = ImageSize{pixels, pixels}},
                      .markers = {"boi_token", "image_token", "eoi_token", kMargin},
                      .family = tower};
  ReadPixelSettings(processor, /*normalizes_by_default=*/true, recipe);
  return recipe;
}

}  // namespace plexus
