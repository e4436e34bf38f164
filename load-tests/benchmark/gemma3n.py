"""Describes the Gemma 3n checkpoints, in the layout in which they are published."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmark.checkpoint import Model, Tensor
from benchmark.tokenizer import Layout

TEXT_IDS, TOWER_IDS = 262144, 128
VOCABULARY = TEXT_IDS + 2 * TOWER_IDS
OWNERS, SPARSE_LAYERS = 20, 10
HIDDEN, HEAD, KV_HEADS = 2048, 256, 2

# Each control token's role in tokenizer_config.json, its spelling and its id.
CONTROL_TOKENS = {
    "pad": ("<pad>", 0),
    "eos": ("<eos>", 1),
    "bos": ("<bos>", 2),
    "unk": ("<unk>", 3),
    "sot": ("<start_of_turn>", 105),
    "eot": ("<end_of_turn>", 106),
    "boi": ("<start_of_image>", 255999),
    "boa": ("<start_of_audio>", 256000),
    "eoi": ("<end_of_image>", 262144),
    "image": ("<image_soft_token>", 262145),
    "eoa": ("<end_of_audio>", 262272),
    "audio": ("<audio_soft_token>", 262273),
}

CHAT_TEMPLATE = r"""{{- bos_token -}}
{%- for turn in messages -%}
  {{- '<start_of_turn>' + ('model' if turn.role == 'assistant' else turn.role) + '\n' -}}
  {%- if turn.content is string -%}
    {{- turn.content | trim -}}
  {%- else -%}
    {%- for part in turn.content -%}
      {{- part.text | trim if part.type == 'text' else '<' + part.type + '_soft_token>' -}}
    {%- endfor -%}
  {%- endif -%}
  {{- '<end_of_turn>\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<start_of_turn>model\n' -}}{%- endif -%}
"""


@dataclass(frozen=True)
class Size:
    """The dimensions in which the models differ."""

    layers: int
    mlp: int


E2B = Size(layers=30, mlp=8192)
E4B = Size(layers=35, mlp=16384)


def describe(size: Size) -> Model:
    config = _config(size)
    return Model(
        tensors=[_tensor(name, shape) for name, shape in _shapes(config, size)],
        vocabulary=Layout(
            VOCABULARY, dict(CONTROL_TOKENS.values()), first_byte=238, text_ids=TEXT_IDS
        ),
        chat_template=CHAT_TEMPLATE,
        configs={
            "config.json": config,
            "generation_config.json": {"eos_token_id": [1, 106], "do_sample": True, "top_k": 64},
            "preprocessor_config.json": _preprocessor_config(),
            "processor_config.json": {"processor_class": "Gemma3nProcessor"},
            "tokenizer_config.json": {
                "tokenizer_class": "GemmaTokenizer",
                "add_bos_token": True,
                **{f"{role}_token": spelling for role, (spelling, _) in CONTROL_TOKENS.items()},
            },
        },
        sentencepiece=True,
    )


def _shapes(config: dict[str, Any], size: Size) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Asks transformers, which builds the model without any memory."""
    import torch
    from transformers import Gemma3nConfig, Gemma3nModel

    with torch.device("meta"):
        model = Gemma3nModel(Gemma3nConfig.from_dict(config))
    for name, tensor in model.state_dict().items():
        yield f"model.{name}", tuple(tensor.shape)
    # The published files have these even in the layers that borrow.
    for layer in range(OWNERS, size.layers):
        attention = f"model.language_model.layers.{layer}.self_attn"
        yield f"{attention}.k_proj.weight", (KV_HEADS * HEAD, HIDDEN)
        yield f"{attention}.v_proj.weight", (KV_HEADS * HEAD, HIDDEN)
        yield f"{attention}.k_norm.weight", (HEAD,)


def _tensor(name: str, shape: tuple[int, ...]) -> Tensor:
    if len(shape) > 2:
        return Tensor(name, shape, std=math.prod(shape[1:]) ** -0.5)
    if len(shape) == 2 or name.endswith(("bias", "per_dim_scale")):
        return Tensor(name, shape)
    # Scores are not divided by the root of the head size: the keys' norms do that.
    mean = 2 / HEAD**0.5 if "k_norm" in name else 0.2 if name.endswith("gamma") else 1.0
    return Tensor(name, shape, mean=mean, std=mean / 10)


def _config(size: Size) -> dict[str, Any]:
    layers = range(size.layers)
    media = ("boi", "image", "eoi", "boa", "audio", "eoa")
    return {
        "architectures": ["Gemma3nForConditionalGeneration"],
        "model_type": "gemma3n",
        "torch_dtype": "bfloat16",
        **{f"{role}_token_id": CONTROL_TOKENS[role][1] for role in media},
        "eos_token_id": [1, 106],
        "text_config": {
            "model_type": "gemma3n_text",
            "vocab_size": VOCABULARY,
            "vocab_size_per_layer_input": TEXT_IDS,
            "max_position_embeddings": 32768,
            "num_hidden_layers": size.layers,
            "num_kv_shared_layers": size.layers - OWNERS,
            "layer_types": [
                "full_attention" if i % 5 == 4 else "sliding_attention" for i in layers
            ],
            "activation_sparsity_pattern": [0.95 if i < SPARSE_LAYERS else 0.0 for i in layers],
            "hidden_size": HIDDEN,
            "hidden_size_per_layer_input": 256,
            "intermediate_size": [size.mlp] * size.layers,
            "num_attention_heads": 8,
            "num_key_value_heads": KV_HEADS,
            "head_dim": HEAD,
            "sliding_window": 512,
            "rope_theta": 1e6,
            "rope_local_base_freq": 1e4,
            "rms_norm_eps": 1e-6,
            "final_logit_softcapping": 30.0,
            "altup_num_inputs": 4,
            "altup_active_idx": 0,
            "laurel_rank": 64,
        },
        # Both towers have transformers' default sizes.
        "audio_config": {"model_type": "gemma3n_audio"},
        "vision_config": {"model_type": "gemma3n_vision", "do_pooling": False},
    }


def _preprocessor_config() -> dict[str, object]:
    return {
        "feature_extractor_type": "Gemma3nAudioFeatureExtractor",
        "image_processor_type": "SiglipImageProcessorFast",
        "size": {"height": 768, "width": 768},
        "resample": 2,
        "do_normalize": False,
    }
