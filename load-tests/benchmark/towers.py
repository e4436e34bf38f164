"""Times Gemma 3n's towers alone, beside transformers in each type that a CPU runs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from transformers import AutoConfig, AutoModel
from transformers.models.gemma3n.modeling_gemma3n import Gemma3nMultimodalEmbedder

from benchmark.cache import progress
from benchmark.rounds import Results
from benchmark.rows import Quantity
from benchmark.server import TIMEOUT_SECONDS, free_port, serve
from tools.parity import rpc

NAMES = ("Plexus", "transformers")
# Without instructions for it, BF16 is ten times slower, and would only lengthen the run.
TYPES = (torch.float32, *[torch.bfloat16] * torch.ops.mkldnn._is_mkldnn_bf16_supported())
QUANTITIES = {
    "audio": Quantity("Audio tower, 30 s", "s", more_is_better=False),
    "vision": Quantity("Vision tower, one image", "s", more_is_better=False),
}
Encode = Callable[[NDArray[Any]], object]


def run(command: Sequence[str], folder: Path, rounds: int, threads: int) -> Results:
    """For each tower, Plexus's times and those of the type in which transformers was fastest."""
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    port = free_port()
    results: Results = {}
    plexus = serve("Plexus", [*command, "--grpc-port", str(port)])
    with plexus, rpc.connect(port, TIMEOUT_SECONDS) as services:
        for kind, quantity in QUANTITIES.items():
            peers = {str(dtype): _peer(folder, kind, dtype) for dtype in TYPES}
            times = _take_turns({"Plexus": _plexus(services, kind), **peers}, kind, rounds)
            fastest = min(peers, key=lambda name: median(times[name]))
            progress(f"  transformers is fastest in {fastest}")
            results[quantity] = {"Plexus": times["Plexus"], "transformers": times[fastest]}
    return results


def _take_turns(encoders: dict[str, Encode], kind: str, rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in encoders}
    # The first round only warms up.
    for index, features in zip(range(rounds + 1), _features(kind)):
        for name, encode in encoders.items():
            start = time.perf_counter()
            encode(features)
            if index > 0:
                times[name].append(time.perf_counter() - start)
                progress(f"  {QUANTITIES[kind].title}, {name}: {times[name][-1]:.2f} s")
    return times


def _features(kind: str) -> Iterator[NDArray[Any]]:
    random = np.random.default_rng(1)
    while True:
        if kind == "audio":
            yield random.standard_normal((2997, 128), dtype=np.float32)
        else:
            yield random.integers(256, size=(768, 768, 3), dtype=np.uint8)


def _plexus(services: dict[str, rpc.Service], kind: str) -> Encode:
    fields = {
        "fingerprint": rpc.fingerprint_of(services),
        "modality": "MODALITY_AUDIO" if kind == "audio" else "MODALITY_IMAGE",
    }
    return lambda x: services["Encoder"].call("Encode", features=rpc.tensor(x), **fields)


def _peer(folder: Path, kind: str, dtype: torch.dtype) -> Encode:
    config = AutoConfig.from_pretrained(folder)
    tower_config = getattr(config, f"{kind}_config")
    tower = _load(AutoModel.from_config(tower_config), folder, f"model.{kind}_tower.", dtype)
    embedder = Gemma3nMultimodalEmbedder(tower_config, config.text_config)
    embed = _load(embedder, folder, f"model.embed_{kind}.", dtype)

    def encode(features: NDArray[Any]) -> object:
        x = torch.from_numpy(features)[None].to(dtype)
        if kind == "audio":
            rows = tower(x, torch.zeros(x.shape[:2], dtype=torch.bool)).last_hidden_state
        else:
            maps = tower((x / 255).permute(0, 3, 1, 2).contiguous(), do_pooling=False)
            rows = maps.last_hidden_state.flatten(2).mT * tower_config.hidden_size**0.5
        return embed(inputs_embeds=rows)

    return encode


def _load(
    module: torch.nn.Module, folder: Path, prefix: str, dtype: torch.dtype
) -> torch.nn.Module:
    with safe_open(folder / "model.safetensors", "pt") as file:
        module.load_state_dict({key: file.get_tensor(prefix + key) for key in module.state_dict()})
    return module.to(dtype).eval()
