"""How far each program's quick arithmetic is from exact arithmetic on the same real weights."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

from benchmark import llama_cpp, report
from benchmark.cache import cache_folder, cached, run_logged
from tools.parity.compare import kl_divergence

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
WEIGHT_TYPES = ("Q8_0", "Q4_0", "Q4_K_M")
# Chapters of Python's language reference.
TOPICS = ("objects", "execmodel", "exceptions", "types")
# llama.cpp scores the second half of each passage, but for its last token.
PASSAGES, LENGTH = 8, 512
FIRST = LENGTH // 2
# llama.cpp keeps no logit that is more than 16 below the best.
KEPT_RANGE = 12


def table(logits_program: Path, threads: int) -> str:
    folder = cached(cache_folder() / "SmolLM2", _download)
    rows = [["File", "Plexus", "llama.cpp", "Ratio"]]
    for weight_type in WEIGHT_TYPES:
        model = llama_cpp.weights(folder, weight_type)
        with tempfile.TemporaryDirectory() as scratch:
            passages, peer = _run_llama_cpp(model, threads, Path(scratch))
            exact, fast = (
                _run_plexus([logits_program, model, precision], passages, Path(scratch))
                for precision in ("exact", "fast")
            )
        ours, theirs = _mean_divergence(fast, exact), _mean_divergence(peer, exact)
        rows.append([weight_type, f"{ours:.5f}", f"{theirs:.5f}", f"{ours / theirs:.2f}"])
    heading = f"Mean KL divergence from exact, in nats, over {len(exact)} tokens, on {MODEL}"
    return f"{heading}\n\n{report.markdown(rows)}"


def _download(folder: Path) -> None:
    files = ["*.json", "model.safetensors"]
    snapshot = snapshot_download(
        MODEL, revision=REVISION, allow_patterns=files, ignore_patterns="*/*"
    )
    shutil.copytree(snapshot, folder)


def _run_llama_cpp(model: Path, threads: int, scratch: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """The passages' ids, and the logits of the scored positions."""
    text, output = scratch / "text", scratch / "peer"
    text.write_text(" ".join(" ".join(topics[name] for name in TOPICS).split()))
    options = f"-c {LENGTH} --chunks {PASSAGES} -t {threads} --save-all-logits".split()
    program = llama_cpp.program("llama-perplexity")
    run_logged([program, "-m", model, "-f", text, *options, output], "perplexity")

    with output.open("rb") as file:
        length, vocabulary, count = np.fromfile(file, "<i4", 3, offset=len("_logits_"))
        passages = np.fromfile(file, "<i4", count * length).reshape(count, length)
        row = [("scale", "<f4"), ("least", "<f4"), ("steps", "<u2", vocabulary + vocabulary % 2)]
        rows = np.fromfile(file, np.dtype(row))
    return passages, rows["steps"][:, :vocabulary] * rows["scale"][:, None]


def _run_plexus(command: list[Any], passages: NDArray[Any], scratch: Path) -> NDArray[Any]:
    ids, output = scratch / "ids", scratch / "logits"
    np.savetxt(ids, passages[:, :-1], fmt="%d")
    run_logged([*command, ids, output], "logits")
    logits = np.fromfile(output, np.float32).reshape(len(passages), LENGTH - 1, -1)
    return np.concatenate(logits[:, FIRST:])


def _mean_divergence(logits: NDArray[Any], exact: NDArray[Any]) -> float:
    kept = exact >= exact.max(axis=1, keepdims=True) - KEPT_RANGE
    return float(np.mean([kl_divergence(a[k], e[k]) for a, e, k in zip(logits, exact, kept)]))
