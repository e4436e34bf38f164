"""Lays out the results as a Markdown table."""

from __future__ import annotations

import platform
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmark.rounds import Results


def cpu_name() -> str:
    """With family and model numbers, because a virtual machine's CPU may have a vague name."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    numbers = ", ".join(f"{key} {fields[key]}" for key in ("cpu family", "model") if key in fields)
    return f"{fields['model name']} ({numbers})" if numbers else fields["model name"]


def table(results: Results, names: Sequence[str]) -> str:
    """Medians with their ranges. For two servers, a ratio above 1 means the first is better."""
    compare = len(names) == 2
    lines = [["", *names, *(["Ratio"] if compare else [])]]
    for quantity, figures in results.items():
        line = [f"{quantity.title}, {quantity.unit}", *(_cell(figures[name]) for name in names)]
        if compare:
            first, second = (median(figures[name]) for name in names)
            line.append(f"{first / second if quantity.more_is_better else second / first:.2f}×")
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
