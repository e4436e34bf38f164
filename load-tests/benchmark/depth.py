"""Times a long prompt and the decoding after it, with the memory that they take."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from benchmark.cache import BenchmarkError
from benchmark.rounds import PROMPT_TOKEN_SLACK, Results, check_same_prompts, record
from benchmark.rows import Quantity, Request, Requests
from benchmark.server import Server, serve

ROWS = {"depth-1600": 1600, "depth-16000": 16000}
STEPS = 64
# A server may miss its cache once more before it hits.
ATTEMPTS = 2


def run(
    commands: Mapping[str, Sequence[str]], depth: int, rounds: int, requests: Requests
) -> Results:
    """Starts the servers once, so each computes the prompt once and peaks for this depth alone."""
    prompt_time = Quantity(f"A prompt of {depth:,} tokens", "s", more_is_better=False)
    decode = Quantity(f"Decode after {depth:,} tokens", "tokens/s", more_is_better=True)
    memory = Quantity(f"Peak memory at {depth:,} tokens", "GB", more_is_better=False)
    warm_up, prompt = requests.text(32, 2), requests.text(depth, 1)

    results: Results = {}
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(serve(*entry)) for entry in commands.items()]
        counts = {}
        for server in servers:
            server.time([warm_up])
            outcome = server.time([prompt])
            counts[server.name] = outcome.prompt_tokens
            record(results, prompt_time, server.name, outcome.seconds)
        check_same_prompts(prompt_time, counts, requests=1)
        for server in _turns(servers, rounds):
            record(results, decode, server.name, _decode_rate(server, prompt))
        for server in servers:
            record(results, memory, server.name, server.peak_resident_bytes() / 1e9)
    return results


def _turns(servers: Sequence[Server], rounds: int) -> Iterator[Server]:
    for index in range(rounds):
        yield from reversed(servers) if index % 2 else servers


def _decode_rate(server: Server, prompt: Request) -> float:
    """From two replies that differ only in length, so that all work on the prompt cancels."""
    longer = Request(prompt.path, {**prompt.body, "max_tokens": 1 + STEPS}, 1 + STEPS)
    for _ in range(ATTEMPTS):
        short, long = server.time([prompt]), server.time([longer])
        alike = abs(short.cached_tokens - long.cached_tokens) <= PROMPT_TOKEN_SLACK
        if alike and short.cached_tokens > short.prompt_tokens / 2:
            return STEPS / (long.seconds - short.seconds)
    raise BenchmarkError(
        f"{server.name} had {short.cached_tokens} and then {long.cached_tokens} of"
        f" {short.prompt_tokens} prompt tokens in its cache, so decoding cannot be timed apart"
    )
