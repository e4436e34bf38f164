"""Lays out the results as a Markdown table."""

from __future__ import annotations

import platform
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmark.rounds import Results
from benchmark.rows import Quantity
from benchmark.saved import Run


def cpu_name() -> str:
    """With family and model numbers, because a virtual machine's CPU may have a vague name."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    numbers = ", ".join(f"{key} {fields[key]}" for key in ("cpu family", "model") if key in fields)
    return f"{fields['model name']} ({numbers})" if numbers else fields["model name"]


def page(run: Run) -> str:
    """The table, under what it was measured on."""
    lines = [
        f"Model: {run.model} at {run.weights}, random weights of the real size",
        f"CPU: {run.cpu}; threads: {run.threads}",
        f"Rounds: {run.rounds}, shown as median (range)",
        *(f"Peer: {peer}" for peer in run.peers),
    ]
    return "\n".join([*lines, "", table(run.results, run.servers)])


def ratio(quantity: Quantity, ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Of the medians, and above 1 when `ours` is better."""
    quotient = median(ours) / median(theirs)
    return quotient if quantity.more_is_better else 1 / quotient


def table(results: Results, names: Sequence[str]) -> str:
    """Medians with their ranges. After each server but the first is the first one's ratio to it."""
    first, *peers = names
    lines = [["", first, *(title for peer in peers for title in (peer, "Ratio"))]]
    for quantity, figures in results.items():
        line = [f"{quantity.title}, {quantity.unit}", _cell(figures[first])]
        for peer in peers:
            if theirs := figures.get(peer):
                line += [_cell(theirs), f"{ratio(quantity, figures[first], theirs):.2f}×"]
            else:
                line += ["", ""]
        lines.append(line)
    return markdown(lines)


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    lines = list(rows)
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _cell(figures: Sequence[float]) -> str:
    middle = median(figures)
    digits = 0 if middle >= 100 else 1 if middle >= 10 else 2
    spread = f" ({min(figures):.{digits}f}–{max(figures):.{digits}f})" if len(figures) > 1 else ""
    return f"{middle:.{digits}f}{spread}"
