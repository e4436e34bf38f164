"""Small Gemma 3n checkpoints with random weights."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Gemma3nForCausalLM, Gemma3nForConditionalGeneration

from ..checkpoint import Rules, edit_config, edit_tensors, fan_in, normal, uniform, write_random
from ..request import Json

# The vocabulary is in the published order. Each medium's ids begin with its closing marker and its
# placeholder, and the last id of all fills a clip's unused rows.
FIRST_IMAGE_ID, FIRST_AUDIO_ID, VOCAB_SIZE = 640, 704, 768
IMAGE_PLACEHOLDER, AUDIO_PLACEHOLDER = FIRST_IMAGE_ID + 1, FIRST_AUDIO_ID + 1

_HIGH_BYTES = range(24 + 0x80, 24 + 0x100)
_MARKERS = {
    "boi_token": (17, "<start_of_image>"),
    "eoi_token": (FIRST_IMAGE_ID, "<end_of_image>"),
    "image_token": (IMAGE_PLACEHOLDER, "<image_soft_token>"),
    "boa_token": (18, "<start_of_audio>"),
    "eoa_token": (FIRST_AUDIO_ID, "<end_of_audio>"),
    "audio_token": (AUDIO_PLACEHOLDER, "<audio_soft_token>"),
}
_TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
{{- '<start_of_turn>' + message.role.replace('assistant', 'model') + '\\n' }}
{%- if message.content is string %}{{ message.content }}{% else %}
{%- for part in message.content %}
{{- part.text if part.type == 'text' else '<' + part.type + '_soft_token>' }}
{%- endfor %}{% endif %}
{{- '<end_of_turn>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<start_of_turn>model\\n' }}{% endif %}"""

_KINDS = {"s": "sliding_attention", "F": "full_attention"}
_TEXT: Json = {
    "model_type": "gemma3n_text",
    "vocab_size": VOCAB_SIZE,
    "vocab_size_per_layer_input": FIRST_IMAGE_ID,
    "max_position_embeddings": 1024,
    "hidden_size": 64,
    "hidden_size_per_layer_input": 32,
    "num_hidden_layers": 7,
    "layer_types": [_KINDS[letter] for letter in "ssFsFsF"],
    "num_kv_shared_layers": 2,
    "intermediate_size": [256, 320, 256, 96, 128, 160, 96],
    "activation_sparsity_pattern": [0.95, 0.95, 0.95, 0.0, 0.0, 0.0, 0.0],
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "sliding_window": 8,
    "laurel_rank": 16,
    "rope_theta": 1e6,
    "rope_local_base_freq": 1e4,
    "rope_scaling": None,
}
_AUDIO: Json = {
    "model_type": "gemma3n_audio",
    "vocab_offset": FIRST_AUDIO_ID,
    "vocab_size": VOCAB_SIZE - FIRST_AUDIO_ID,
    "hidden_size": 96,
    "conf_num_attention_heads": 4,
    "conf_num_hidden_layers": 2,
    "sscp_conv_channel_size": [16, 8],
}
_VISION: Json = {
    "model_type": "gemma3n_vision",
    "vocab_offset": FIRST_IMAGE_ID,
    "vocab_size": FIRST_AUDIO_ID - FIRST_IMAGE_ID,
    "num_classes": 2,
    "label_names": ["a", "b"],
    "model_args": {"channel_multiplier": 0.03125, "stem_size": 8, "msfa_output_resolution": 4},
}
_PREPROCESSOR: Json = {
    "feature_extractor_type": "Gemma3nAudioFeatureExtractor",
    "image_processor_type": "SiglipImageProcessorFast",
    "size": {"height": 192, "width": 192},
    "resample": 2,
    "do_normalize": False,
    "image_mean": [0.5, 0.5, 0.5],
    "image_std": [0.5, 0.5, 0.5],
}


@dataclass(frozen=True)
class Options:
    """What a small model changes in the configs above, which keep every published option."""

    text: Json = field(default_factory=dict)
    audio: Json = field(default_factory=dict)
    vision: Json = field(default_factory=dict)
    preprocessor: Json = field(default_factory=dict)
    audio_rows: int = 188


PUBLISHED = Options()
# The rows of its matrices are whole blocks of any quantised format.
WIDE = Options(
    text={
        "hidden_size": 256,
        "hidden_size_per_layer_input": 256,
        "intermediate_size": 512,
        "head_dim": 64,
        "laurel_rank": 64,
    },
    preprocessor={"image_seq_length": 16},
)
# Leaves no option at its default, and few sizes at a multiple of a vector's.
UNUSUAL = Options(
    text={
        "hidden_size": 72,
        "hidden_size_per_layer_input": 12,
        "vocab_size_per_layer_input": 600,
        "intermediate_size": 100,
        "activation_sparsity_pattern": [0.0, 0.5, 0.0, 0.8, 0.3, 0.0, 0.6],
        "hidden_activation": "silu",
        "num_key_value_heads": 1,
        "head_dim": 20,
        "laurel_rank": 5,
        "altup_num_inputs": 3,
        "altup_active_idx": 2,
        "altup_correct_scale": False,
        "rms_norm_eps": 1e-2,
        "final_logit_softcapping": 12.0,
        "rope_theta": 5e4,
        "rope_local_base_freq": 300.0,
        "rope_scaling": {"rope_type": "linear", "factor": 4.0},
    },
    audio={
        "hidden_size": 60,
        "input_feat_size": 78,
        "conf_num_attention_heads": 3,
        "conf_attention_chunk_size": 4,
        "conf_attention_context_left": 7,
        "conf_attention_logit_cap": 6.0,
        "conf_conv_kernel_size": 3,
        "conf_reduction_factor": 3,
        "conf_residual_weight": 0.7,
        "gradient_clipping": 2.0,
        "rms_norm_eps": 2e-2,
        "sscp_conv_channel_size": [10, 6],
        "sscp_conv_group_norm_eps": 0.1,
    },
    vision={
        "rms_norm_eps": 3e-2,
        "model_args": {"channel_multiplier": 0.04, "stem_size": 12, "msfa_output_resolution": 5},
    },
    preprocessor={
        "size": {"height": 160, "width": 160},
        "resample": 3,
        "do_normalize": True,
        "image_mean": [0.4, 0.5, 0.6],
        "image_std": [0.2, 0.3, 0.4],
        "feature_size": 78,
        "min_frequency": 60.0,
        "max_frequency": 7000.0,
        "preemphasis": 0.9,
        "mel_floor": 1e-2,
    },
    audio_rows=250,
)


def _loud(random: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.float64]:
    return 3 * fan_in(random, shape)


_RULES: Rules = (
    (r"per_dim_scale$|\.bias$", normal(0.5)),
    (r"gamma$", uniform(0.1, 0.3)),
    # The router's input is divided by the hidden size.
    (r"modality_router", normal(8)),
    (r"_coefs\.", normal(0.15)),
    # Scores are not divided by the head size, so larger keys would leave one key all the weight.
    (r"k_norm\.", uniform(0.15, 0.45)),
    # Large enough for the audio tower's scores to bend under their cap.
    (r"\.attn\.q_proj", _loud),
    # Mixed signs keep the tied head from repeating its input, and the size bends the soft cap.
    (r"^model\.(language_model\.)?norm\.", normal(3)),
    (r"(norm[^.]*|\.bn\d?)\.weight$|correct_output_scale$", uniform(0.5, 1.5)),
    # The table is scaled by the root of one layer's width, and not of its whole row.
    (r"embed_tokens_per_layer", normal(0.15)),
    (r"\.weight$", fan_in),
)


def write_random_gemma3n(folder: Path, options: Options, dtype: torch.dtype, seed: int = 0) -> None:
    """With a window of 8, and configs that are spelled as Google's published ones are."""
    vision = {**_VISION, **options.vision}
    image_rows = vision["model_args"]["msfa_output_resolution"] ** 2
    config = {
        "architectures": ["Gemma3nForConditionalGeneration"],
        "model_type": "gemma3n",
        "tie_word_embeddings": True,
        "text_config": {**_TEXT, **options.text},
        "audio_config": {**_AUDIO, **options.audio},
        "vision_config": vision,
        "audio_soft_tokens_per_image": options.audio_rows,
        "vision_soft_tokens_per_image": image_rows,
        **{f"{name}_id": token for name, (token, _) in _MARKERS.items()},
    }
    write_random(folder, Gemma3nForConditionalGeneration, config, _RULES, dtype, seed)
    _rewrite_tokenizer(folder)
    processor = {"audio_seq_length": options.audio_rows, "image_seq_length": image_rows}
    _write(folder / "processor_config.json", {**processor, "processor_class": "Gemma3nProcessor"})
    _write(folder / "preprocessor_config.json", {**_PREPROCESSOR, **options.preprocessor})

    # Beside media, transformers cannot be fed a reply that holds a placeholder. And its tokenizer
    # has its own way of showing bytes that make no character.
    with edit_tensors(folder) as tensors:
        table = tensors["model.language_model.embed_tokens.weight"]
        table[[IMAGE_PLACEHOLDER, AUDIO_PLACEHOLDER, *_HIGH_BYTES]] /= 16


def write_random_gemma3n_text(folder: Path, dtype: torch.dtype, seed: int = 0) -> None:
    """The decoder by itself. Without the embedders, every id needs a row of per-layer inputs."""
    config = {**_TEXT, "vocab_size_per_layer_input": VOCAB_SIZE, "tie_word_embeddings": True}
    write_random(folder, Gemma3nForCausalLM, config, _RULES, dtype, seed)
    _rewrite_tokenizer(folder)


def _rewrite_tokenizer(folder: Path) -> None:
    """Gives the demo's tokenizer Gemma 3n's markers, and tokens for runs of newlines.

    It ends at the audio placeholder, so the model can also write ids that have no text.
    """
    control = {5: "<start_of_turn>", 6: "<end_of_turn>", **dict(_MARKERS.values())}
    with edit_config(folder, "tokenizer.json") as tokenizer:
        model = tokenizer["model"]
        pieces = {index: f"<media{index}>" for index in range(FIRST_IMAGE_ID, AUDIO_PLACEHOLDER)}
        pieces.update({index: piece for piece, index in model["vocab"].items()})
        pieces.update({638: "\n\n", 639: "\n\n\n", **control})
        model["vocab"] = {piece: index for index, piece in sorted(pieces.items())}
        model["merges"] += [["\n", "\n"], ["\n\n", "\n"]]
        added = tokenizer["added_tokens"]
        ids = sorted({*control, *(token["id"] for token in added)})
        tokenizer["added_tokens"] = [{**added[0], "id": i, "content": pieces[i]} for i in ids]

    names = {f"{name}_token": f"<{name}>" for name in ("bos", "eos", "pad", "unk")}
    markers = {name: piece for name, (_, piece) in _MARKERS.items()}
    _write(
        folder / "tokenizer_config.json",
        {"tokenizer_class": "GemmaTokenizer", **names, **markers, "extra_special_tokens": markers},
    )
    (folder / "chat_template.jinja").write_text(_TEMPLATE)


def _write(path: Path, contents: Json) -> None:
    path.write_text(json.dumps(contents, indent=2))
