"""A further peer for prefill and decode: mistral.rs, on llama.cpp's files."""

from __future__ import annotations

import sys
from pathlib import Path

from benchmark.cache import run_logged

NAME = "mistral.rs"
ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = ROOT / "tools" / "environments" / "mistral.yml"


def version() -> str:
    return ENVIRONMENT.read_text().partition("mistralrs==")[2].split()[0]


def server_command(checkpoint: Path, weights: Path, projector: Path, threads: int) -> list[str]:
    """The command that serves `weights`, without a port. Installs mistral.rs on first use."""
    installer = ROOT / "tools" / "lib" / "toolchain.py"
    run_logged([sys.executable, "-B", installer, "mistral", ENVIRONMENT], "mistral-install")
    python = ROOT / ".toolchain" / "mistral" / "bin" / "python"
    # -I keeps this folder's modules from hiding those of the same name.
    command = [python, "-I", Path(__file__).with_name("mistral_server.py"), checkpoint, weights]
    command += ["--mmproj", projector]
    return [*map(str, command), "--threads", str(threads)]
