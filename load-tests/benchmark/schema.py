"""Times what a JSON schema costs its own stream and another."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

from benchmark.rounds import Results
from benchmark.rows import Quantity, Request, Requests
from benchmark.server import POLL_SECONDS, Server, serve

TOKENS = 96
_serials = itertools.count()


def run(command: Sequence[str], rounds: int, requests: Requests) -> Results:
    results: Results = {}
    with serve("Plexus", command) as server:
        server.time([requests.text(4, 8)])
        first = server.time([_constrained(requests, 1)]).seconds
        results[Quantity("The first schema's first token", "s", False)] = {"Plexus": [first]}
        for _ in range(rounds):
            for title, value in _measure(server, requests):
                quantity = Quantity(title, "ms", more_is_better=False)
                results.setdefault(quantity, {"Plexus": []})["Plexus"].append(1000 * value)
    return results


def _constrained(make: Requests, tokens: int) -> Request:
    """A reply that outlasts `tokens`, to a schema that is new, so that nothing of it is cached."""
    fields = {
        f"name{next(_serials)}": {"type": "string", "maxLength": 60},
        "code": {"type": "string", "pattern": "^[a-z]{4,40}$"},
        "kind": {"enum": ["animal", "mineral", "vegetable"]},
        "age": {"type": "integer", "minimum": 0, "maximum": 130},
    }
    item = {"type": "object", "properties": fields, "required": list(fields)}
    schema = {"type": "array", "items": item, "minItems": 1000}
    plain = make.text(4, tokens)
    wanted = {"type": "json_schema", "json_schema": {"name": "things", "schema": schema}}
    return Request(
        plain.path, plain.body | {"ignore_eos": False, "response_format": wanted}, tokens
    )


def _measure(server: Server, make: Requests) -> Iterator[tuple[str, float]]:
    yield "A token", server.time([make.text(4, TOKENS)]).seconds / TOKENS
    before = server.metric("plexus_decoder_mask_seconds_total")
    yield "A token under a new schema", server.time([_constrained(make, TOKENS)]).seconds / TOKENS
    yield "Finding its mask", (server.metric("plexus_decoder_mask_seconds_total") - before) / TOKENS

    pairs = {
        "A token beside a plain stream": (make.text(4, TOKENS), make.text(4, 1000)),
        "A token beside a new schema's": (make.text(4, TOKENS), _constrained(make, 1000)),
        "A new schema's beside a plain stream": (_constrained(make, TOKENS), make.text(4, 1000)),
    }
    for title, (timed, other) in pairs.items():
        with closing(server.open(other)):
            yield title, server.time([timed]).seconds / TOKENS
        while server.metric("plexus_decoder_running") > 0:
            time.sleep(POLL_SECONDS)
