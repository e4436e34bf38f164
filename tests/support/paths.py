"""Where the tests find the programs and data that they use."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("PLEXUS_BUILD_DIR", ROOT / "build")) / "bin"
PLEXUS = BIN / "plexus"
SANITIZER_OPTIONS = {k: v for k, v in os.environ.items() if k in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
IS_SANITIZED = "ASAN_OPTIONS" in SANITIZER_OPTIONS
DEMO = ROOT / "demo" / "gemma4-digits"
TOOLCHAIN = (ROOT / ".toolchain" / "build").resolve()
FFMPEG = TOOLCHAIN / "bin" / "ffmpeg"
PEERS = ROOT / ".toolchain" / "peers" / "bin"
CLIENTS = ROOT / ".toolchain" / "clients" / "bin"
# Other people's files, which are not part of the repository.
SHARED = Path(os.environ.get("PLEXUS_TEST_DATA", ROOT.parent / "shared"))


def product_sources():
    """The text of each C++ and CUDA file of the program, by its path from the root."""
    return {
        path.relative_to(ROOT).as_posix(): path.read_text()
        for top in ("common", "services")
        for path in (ROOT / top).rglob("*")
        if path.suffix in (".h", ".cc", ".cu", ".cuh")
    }


def unavailable(reason):
    """Skips a test that lacks its input, except in CI, where nothing may go unchecked."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(name):
    """A file or folder of the outside test data, such as "data/digits/test"."""
    path = SHARED / name
    if not path.exists():
        unavailable(f"{name} is not in {SHARED}; set PLEXUS_TEST_DATA to the test data's folder")
    return path
