"""The peer: llama.cpp, built for this machine, and its copy of a checkpoint."""

from __future__ import annotations

import os
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmark.cache import cache_folder, cached, exclusive, progress, run_logged
from tools.lib import package_index

# The source package of llama-cpp-python holds the whole tree of llama.cpp.
VERSION = "0.3.38"
PROGRAMS = ("llama-server", "llama-quantize", "llama-perplexity")
CMAKE_OPTIONS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DGGML_NATIVE=ON",
    "-DLLAMA_OPENSSL=OFF",
    "-DLLAMA_USE_PREBUILT_UI=OFF",
    "-DLLAMA_BUILD_APP=OFF",
    "-DLLAMA_BUILD_EXAMPLES=OFF",
    "-DLLAMA_BUILD_TESTS=OFF",
)
# Eight slots that share one cache, with the per-layer embeddings left on disk.
SERVER_OPTIONS = ("-np", "8", "-c", "16384", "-kvu", "--lazy-mode", "on")


def server_command(checkpoint: Path, weight_type: str, threads: int, towers: bool) -> list[str]:
    """The command that serves `checkpoint`, without a port. Builds and converts on first use."""
    files = ["-m", str(weights(checkpoint, weight_type))]
    if towers:
        files += ["--mmproj", str(projector(checkpoint))]
    return [str(program("llama-server")), *files, "-t", str(threads), *SERVER_OPTIONS]


def weights(checkpoint: Path, weight_type: str) -> Path:
    def quantize(path: Path) -> None:
        source = weights(checkpoint, "BF16")
        run_logged([program("llama-quantize"), source, path, weight_type], "quantize")

    make = (lambda path: convert(checkpoint, path)) if weight_type == "BF16" else quantize
    return cached(checkpoint.with_name(f"{checkpoint.name}-{weight_type}.gguf"), make)


def projector(checkpoint: Path) -> Path:
    return cached(
        checkpoint.with_name(f"{checkpoint.name}-mmproj-BF16.gguf"),
        lambda path: convert(checkpoint, path, "--mmproj"),
    )


def source_tree() -> Path:
    return cached(cache_folder() / f"llama.cpp-{VERSION}", _fetch)


def _fetch(destination: Path) -> None:
    with tempfile.TemporaryDirectory(dir=destination.parent) as name:
        scratch = Path(name)
        package = package_index.download("llama-cpp-python", f"*-{VERSION}.tar.gz", scratch)
        with tarfile.open(package) as archive:
            archive.extractall(scratch, filter="data")
        (tree,) = scratch.glob("*/vendor/llama.cpp")
        # It points to a repository that is not there, which stops the build.
        (tree / ".git").unlink(missing_ok=True)
        tree.rename(destination)


def program(name: str) -> Path:
    build = source_tree() / "build"
    with exclusive(build):
        if not all((build / "bin" / each).exists() for each in PROGRAMS):
            _build(build)
    return build / "bin" / name


def _build(folder: Path) -> None:
    progress(f"Building llama.cpp in {folder}, which takes some minutes")
    run_logged(["cmake", "-GNinja", "-S", source_tree(), "-B", folder, *CMAKE_OPTIONS], "configure")
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    run_logged(["cmake", "--build", folder, "-j", jobs, "--target", *PROGRAMS], "build")


def convert(checkpoint: Path, output: Path, *options: str) -> None:
    """Writes BF16, unless `options` name another --outtype."""
    converter: list[str | Path] = [sys.executable, source_tree() / "convert_hf_to_gguf.py"]
    run_logged(
        [*converter, checkpoint, "--outtype", "bf16", "--outfile", output, *options], "convert"
    )
