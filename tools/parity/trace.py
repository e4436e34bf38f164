"""Runs a request through `plexus trace`."""

from __future__ import annotations

import json
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import load_file

from .request import Request

PLEXUS = Path(__file__).resolve().parents[2] / "build" / "bin" / "plexus"

# Two-dimensional tensors by name. A reference's are in the order in which they are computed.
Trace = dict[str, NDArray[Any]]


class TraceError(Exception):
    """`plexus trace` failed."""


def run_trace(
    plexus: Path,
    model: Path | str,
    request: Request,
    flags: Sequence[str] = (),
    timeout: float | None = None,
) -> Trace:
    with tempfile.TemporaryDirectory() as folder:
        request_file, output = Path(folder, "request.json"), Path(folder, "trace.safetensors")
        request_file.write_text(json.dumps(request.to_proto_json()))
        command = [str(plexus), "trace", "--model", str(model), *flags]
        command += ["--request", str(request_file), "--output", str(output)]
        result = subprocess.run(command, capture_output=True, timeout=timeout)
        if result.returncode != 0:
            error = result.stderr.decode(errors="replace").strip()
            raise TraceError(f"{shlex.join(command)} exited with {result.returncode}: {error}")
        return dict(load_file(output))


def output_ids(trace: Trace) -> list[int]:
    return [int(token) for token in trace["output_ids"][:, 0]]
