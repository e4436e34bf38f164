"""Qwen3."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from transformers import Qwen3ForCausalLM

from ..checkpoint import Rules, fan_in, normal, uniform, write_random
from ..request import Json
from .llama import Llama


class Qwen3(Llama):
    model_class: Any = Qwen3ForCausalLM


# As in the published models, the heads together are wider than the stream.
_CONFIG: Json = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "hidden_size": 64,
    "intermediate_size": 192,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 2048,
    "rope_theta": 1000000,
    "rope_scaling": None,
    "sliding_window": None,
    "use_sliding_window": False,
    "tie_word_embeddings": True,
}

_RULES: Rules = (
    (r"^model\.norm\.", normal(3)),
    (r"norm\.weight$", uniform(0.5, 1.5)),
    (r"\.weight$", fan_in),
)


def write_random_qwen3(
    folder: Path, dtype: torch.dtype, seed: int = 0, vocab_size: int = 640
) -> None:
    config = {**_CONFIG, "vocab_size": vocab_size}
    write_random(folder, Qwen3ForCausalLM, config, _RULES, dtype, seed)
