"""A model's tensors by transformers' names, read from their files on demand."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

import torch
from safetensors.torch import load_file


@dataclass(frozen=True)
class Weight:
    shape: tuple[int, ...]
    # Takes an index into the first dimension, and gives FP32.
    read: Callable[[Any], torch.Tensor]

    @staticmethod
    def of(tensor: torch.Tensor) -> Weight:
        return Weight(tuple(tensor.shape), lambda rows: tensor[rows].float())


Weights = dict[str, Weight]


def map_safetensors(folder: Path) -> dict[str, torch.Tensor]:
    """Tensors that are views of their mapped files."""
    files = sorted(folder.glob("model*.safetensors"))
    return {name: tensor for file in files for name, tensor in load_file(file).items()}


def read_safetensors(folder: Path) -> Weights:
    return {name: Weight.of(tensor) for name, tensor in map_safetensors(folder).items()}
