"""A run's figures and what they were measured on, kept as JSON."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmark.cache import BenchmarkError
from benchmark.rounds import Results
from benchmark.rows import Quantity


@dataclass
class Run:
    model: str
    weights: str
    cpu: str
    threads: int
    rounds: int
    # In the table's order. Ratios are of the first to each of the others.
    servers: list[str]
    # A description of each peer, with its version.
    peers: list[str]
    results: Results = field(default_factory=dict)


def write(run: Run, path: Path) -> None:
    rows = [{**asdict(quantity), "figures": figures} for quantity, figures in run.results.items()]
    path.write_text(json.dumps({**vars(run), "results": rows}, indent=2) + "\n")


def read(path: Path) -> Run:
    try:
        content = json.loads(path.read_text())
        results = {
            Quantity(row["title"], row["unit"], row["more_is_better"]): row["figures"]
            for row in content["results"]
        }
        return Run(**{**content, "results": results})
    except (ValueError, KeyError, TypeError) as error:
        raise BenchmarkError(f"{path} is not a file that --save wrote ({error!r})") from error
