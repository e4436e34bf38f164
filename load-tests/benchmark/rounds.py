"""Has the servers take turns at the same requests."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from benchmark.cache import BenchmarkError, progress
from benchmark.rows import Quantity, Requests, Row
from benchmark.server import Server, serve

MEMORY = Quantity("Peak resident memory", "GB", more_is_better=False)
START = Quantity("Start to ready", "s", more_is_better=False)
# For each request. The servers may wrap a clip in slightly different markers.
PROMPT_TOKEN_SLACK = 4

# For each quantity and server, the figure of every round.
Results = dict[Quantity, dict[str, list[float]]]


def run(
    commands: Mapping[str, Sequence[str]], rows: Sequence[Row], rounds: int, requests: Requests
) -> Results:
    """Measures `rows` on the server that each command starts, afresh in every round."""
    results: Results = {}
    order = list(commands)
    for index in range(rounds):
        progress(f"Round {index + 1} of {rounds}")
        with contextlib.ExitStack() as stack:
            servers = [stack.enter_context(serve(name, commands[name])) for name in order]
            for quantity, name, figure in _measure(servers, rows, requests):
                results.setdefault(quantity, {}).setdefault(name, []).append(figure)
        order.reverse()
    return results


def _measure(
    servers: Sequence[Server], rows: Sequence[Row], requests: Requests
) -> Iterator[tuple[Quantity, str, float]]:
    for row in rows:
        warm_up, timed = row.warm_up(requests), row.requests(requests)
        counts = {}
        for server in servers:
            server.time([warm_up])
            outcome = server.time(timed)
            counts[server.name] = outcome.prompt_tokens
            figure = row.figure(outcome)
            progress(
                f"  {row.quantity.title}, {server.name}: {figure:.2f} {row.quantity.unit}"
                f" ({outcome.prompt_tokens} prompt tokens)"
            )
            yield row.quantity, server.name, figure
        if max(counts.values()) - min(counts.values()) > PROMPT_TOKEN_SLACK * len(timed):
            raise BenchmarkError(
                f"{row.quantity.title}: the servers count different prompt tokens, {counts},"
                " so their times cannot be compared"
            )
    for server in servers:
        yield MEMORY, server.name, server.peak_resident_bytes() / 1e9
        yield START, server.name, server.seconds_to_ready
