"""Llama."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, LlamaForCausalLM

from ..checkpoint import Rules, fan_in, normal, uniform, write_random
from ..recorder import Recorder
from ..request import Json, Request
from .family import Inputs


class Llama:
    model_class: Any = LlamaForCausalLM

    def adapt(self, model: Any) -> None:
        pass

    def load_processor(self, folder: Path) -> Any:
        return AutoTokenizer.from_pretrained(folder)

    def encode(self, processor: Any, prompt: str, request: Request) -> Inputs:
        encoded = processor([prompt], add_special_tokens=False, return_tensors="pt")
        return {"input_ids": encoded["input_ids"]}

    def record(self, model: Any, inputs: Inputs, recorder: Recorder) -> None:
        recorder.on_output(model.model.embed_tokens, "embeddings", lambda x: x[0])
        for index, layer in enumerate(model.model.layers):
            recorder.on_output(layer, f"layer.{index}", lambda x: x[0])


# Spelled as Llama 3.1's is. Of a head's 16 frequencies the scaling keeps 2, blends 1 and slows 13.
_CONFIG: Json = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 640,
    "bos_token_id": 2,
    "eos_token_id": 1,
    "hidden_size": 96,
    "intermediate_size": 160,
    "hidden_act": "silu",
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    },
    "tie_word_embeddings": False,
}

_RULES: Rules = (
    (r"^model\.norm\.", normal(3)),
    (r"norm\.weight$", uniform(0.5, 1.5)),
    (r"embed_tokens", normal(1)),
    (r"\.weight$", fan_in),
)


def write_random_llama(folder: Path, dtype: torch.dtype, seed: int = 0) -> None:
    """With grouped queries, `llama3` RoPE scaling and a head of its own."""
    write_random(folder, LlamaForCausalLM, _CONFIG, _RULES, dtype, seed)
