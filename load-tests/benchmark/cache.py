"""Keeps what is slow to make, outside the checkout."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path


class BenchmarkError(Exception):
    """A failure that the user can act on, shown without a traceback."""


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plexus-bench"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keeps other runs from making `path` at the same time."""
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"Waiting for another run to make {path}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(path: Path, make: Callable[[Path], None]) -> Path:
    """Returns `path`, first calling `make` if it is missing. Half-made results are never kept."""
    with exclusive(path):
        if path.exists():
            return path
        progress(f"Making {path}")
        partial = path.with_name(f"partial-{path.name}")
        _remove(partial)
        try:
            make(partial)
            return partial.rename(path)
        finally:
            _remove(partial)


def log_path(name: str) -> Path:
    return cache_folder() / f"{name}.log"


def run_logged(command: Sequence[str | Path], log_name: str) -> None:
    """Runs `command` with its output in a log file, which the error names if it fails."""
    log = log_path(log_name)
    with log.open("w") as output:
        result = subprocess.run(command, stdout=output, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        raise BenchmarkError(f"{command[0]} ended with status {result.returncode}; see {log}")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
