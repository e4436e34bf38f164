"""Asks the server's own code how it shows tools to a model, so that training shows them alike."""

from __future__ import annotations

import atexit
import json
import subprocess
from functools import cache
from pathlib import Path

from finetune import InputError
from finetune.rows import Json

ROOT = Path(__file__).resolve().parents[1]


@cache
def _program() -> subprocess.Popen[bytes]:
    """One process for all the rows. It is built only if some row has tools."""
    subprocess.run([ROOT / "tools/build", "plexus"], check=True)
    pipe = subprocess.PIPE
    command = [str(ROOT / "build/bin/plexus"), "outline"]
    program = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    atexit.register(program.communicate)
    return program


def outlined(tools: list[Json]) -> list[Json]:
    program = _program()
    assert program.stdin and program.stdout
    program.stdin.write(json.dumps({"tools": tools}).encode() + b"\n")
    program.stdin.flush()
    answer = json.loads(program.stdout.readline())
    if "error" in answer:
        raise InputError(answer["error"])
    return list(answer["tools"])
