"""Times what needs no peer: a repeated prompt, and stopping when a client leaves."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from benchmark.cache import BenchmarkError
from benchmark.rounds import Results
from benchmark.rows import Quantity, Request, Requests
from benchmark.server import Server, serve

NAMES = ("Plexus",)
# The CPU time is read this often after a disconnect, until the server has been idle this long.
TICK_SECONDS, IDLE_SECONDS = 0.05, 1.0
# An idle server still answers its gateway's polls, and CPU time comes in steps of 0.01 s.
BUSY_SECONDS = TICK_SECONDS / 2


def run(command: Sequence[str], rounds: int, requests: Requests) -> Results:
    results: Results = {}
    with serve("Plexus", command) as server:
        for _ in range(rounds):
            for title, seconds in _measure(server, requests):
                quantity = Quantity(title, "s", more_is_better=False)
                results.setdefault(quantity, {"Plexus": []})["Plexus"].append(seconds)
    return results


def _measure(server: Server, make: Requests) -> Iterator[tuple[str, float]]:
    prompt = make.text(2000, 1)
    yield "2,000 tokens to first token", server.time([prompt]).seconds
    yield "The same again", server.time([prompt]).seconds

    stages = {
        "a 12-megapixel PNG": ("media", make.picture(np.zeros((3000, 4000, 3), np.uint8))),
        "a 64-megapixel PNG": ("media", make.picture(np.zeros((8000, 8000, 3), np.uint8))),
        "the audio tower": ("encoder", make.audio(30)),
        "the vision tower": ("encoder", make.image()),
        "prefill": ("decoder", make.text(4096, 1)),
        "decode": ("decoder", make.text(4, 1000)),
    }
    for name, (stage, request) in stages.items():
        yield f"Disconnect to idle, in {name}", _time_to_idle(server, stage, request)


def _time_to_idle(server: Server, stage: str, request: Request) -> float:
    with closing(server.open(request)):
        deadline = time.monotonic() + 10
        while server.metric(f"plexus_{stage}_running") == 0:
            if time.monotonic() > deadline:
                raise BenchmarkError(f"a request never reached the {stage}")
            time.sleep(0.005)
        time.sleep(0.02 if stage == "media" else 0.4)

    start, used = time.perf_counter(), server.cpu_seconds()
    last_busy = 0.0
    while (elapsed := time.perf_counter() - start) < last_busy + IDLE_SECONDS:
        before, used = used, server.cpu_seconds()
        if used - before > BUSY_SECONDS:
            last_busy = elapsed
        time.sleep(TICK_SECONDS)
    return last_busy
