"""Writes small checkpoints with random weights, and edits them."""

from __future__ import annotations

import json
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from transformers import AutoConfig

from .request import Json

# Random checkpoints borrow its tokenizer, of 640 tokens, and its chat template.
DEMO = Path(__file__).resolve().parents[2] / "demo" / "gemma4-digits"
TEXT_FILES = (
    "chat_template.jinja",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
WEIGHTS = "model.safetensors"

Tensors = dict[str, torch.Tensor]
Draw = Callable[[np.random.Generator, tuple[int, ...]], NDArray[np.float64]]
# A tensor is drawn by the first rule whose regular expression is found in its name.
Rules = Sequence[tuple[str, Draw]]


def uniform(low: float, high: float) -> Draw:
    return lambda random, shape: random.uniform(low, high, shape)


def normal(deviation: float) -> Draw:
    return lambda random, shape: random.normal(0, deviation, shape)


def fan_in(random: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """A matrix or convolution that keeps the size of its input."""
    return random.normal(0, np.prod(shape[1:]) ** -0.5, shape)


def write_random(
    folder: Path, model_class: Any, config: Json, rules: Rules, dtype: torch.dtype, seed: int
) -> None:
    """Writes `config` as given, and draws every tensor of its model, buffers included.

    The default initialisation would hide faults: its norms are 1, its biases 0 and its clamps open.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name in TEXT_FILES:
        shutil.copyfile(DEMO / name, folder / name)
    config = {**config, "dtype": str(dtype).removeprefix("torch.")}
    (folder / "config.json").write_text(json.dumps(config, indent=2))

    with torch.device("meta"):
        model = model_class(AutoConfig.from_pretrained(folder))
    tensors = {}
    for name, tensor in model.state_dict().items():
        if name == "lm_head.weight" and config["tie_word_embeddings"]:
            continue
        draw = next(draw for pattern, draw in rules if re.search(pattern, name))
        random = np.random.default_rng([seed, zlib.crc32(name.encode())])
        tensors[name] = torch.tensor(draw(random, tuple(tensor.shape))).to(dtype)
    _save(tensors, folder / WEIGHTS)


@contextmanager
def edit_tensors(folder: Path) -> Iterator[Tensors]:
    # Cloned, since the loaded tensors map the file that is about to be replaced.
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / WEIGHTS).items()}
    yield tensors
    _save(tensors, folder / WEIGHTS)


@contextmanager
def edit_config(folder: Path, name: str = "config.json") -> Iterator[Json]:
    config = json.loads((folder / name).read_text())
    yield config
    (folder / name).write_text(json.dumps(config, indent=2))


def resave_config(folder: Path) -> None:
    """Rewrites config.json as transformers spells it, which published files do not."""
    AutoConfig.from_pretrained(folder).save_pretrained(folder)


def shard(folder: Path, count: int) -> None:
    """Deals the tensors out to `count` files, so that every layer is spread over all of them."""
    tensors = load_file(folder / WEIGHTS)
    weight_map = {}
    for index in range(count):
        file = f"model-{index + 1:05}-of-{count:05}.safetensors"
        names = sorted(tensors)[index::count]
        _save({name: tensors[name] for name in names}, folder / file)
        weight_map.update(dict.fromkeys(names, file))
    size = sum(tensor.nbytes for tensor in tensors.values())
    contents = {"metadata": {"total_size": size}, "weight_map": weight_map}
    (folder / f"{WEIGHTS}.index.json").write_text(json.dumps(contents, indent=2))
    (folder / WEIGHTS).unlink()


def _save(tensors: Tensors, path: Path) -> None:
    save_file(tensors, path, metadata={"format": "pt"})
