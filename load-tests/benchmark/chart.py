"""Draws Plexus's ratio to llama.cpp as an SVG bar chart."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

from benchmark import report
from benchmark.cache import BenchmarkError
from benchmark.saved import Run

OURS, PEER = "Plexus", "llama.cpp"
# There is no background, so each colour has to show on both white and near black.
INK, AHEAD, BEHIND = "#737b85", "#2f81f7", "#d1700f"
WIDTH, LEFT, RIGHT, LINE, BAR = 720, 240, 660, 28, 18
MOST_TICKS = 8


def svg(runs: Sequence[Run]) -> str:
    """One bar for each row that both servers ran, under a heading for each model and type."""
    groups = _ratios(runs)
    if not groups:
        raise BenchmarkError(f"a chart needs a row that both {OURS} and {PEER} ran")
    largest = max(1.0, *(ratio for bars in groups.values() for _, ratio in bars))
    scale = (RIGHT - LEFT) / largest
    title = f"How many times faster or smaller {OURS} is than {PEER}"

    shapes = [_text(0, 18, title, 'font-size="17" font-weight="600"')]
    y = 26
    for heading, bars in groups.items():
        shapes.append(_text(0, y + 24, heading, 'font-weight="600"'))
        top = y = y + LINE + 8
        for label, ratio in bars:
            shapes += _bar(y, label, ratio, scale)
            y += LINE
        shapes.append(
            f'<path d="M{LEFT + scale:.1f} {top - 4}V{y}" stroke="{INK}" stroke-width="1.5"'
            ' stroke-dasharray="4 3"/>'
        )
    shapes.append(f'<path d="M{LEFT} {y}H{RIGHT}" stroke="{INK}"/>')
    for tick in range(0, math.floor(largest) + 1, math.ceil(largest / MOST_TICKS)):
        shapes.append(_text(LEFT + tick * scale, y + 18, f"{tick}×", 'text-anchor="middle"'))
    shapes.append(_text(LEFT + scale, y + 36, PEER, 'text-anchor="middle"'))

    height = y + 44
    root = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" role="img" font-family="system-ui, sans-serif"'
        f' font-size="14" fill="{INK}">'
    )
    return "\n".join([root, f"<title>{title}</title>", *shapes, "</svg>\n"])


def _ratios(runs: Sequence[Run]) -> dict[str, list[tuple[str, float]]]:
    groups: dict[str, list[tuple[str, float]]] = {}
    for run in runs:
        heading = f"{run.model} at {run.weights}, random weights of the real size"
        for quantity, figures in run.results.items():
            if OURS in figures and PEER in figures:
                ratio = report.ratio(quantity, figures[OURS], figures[PEER])
                groups.setdefault(heading, []).append((quantity.title, ratio))
    return groups


def _bar(y: int, label: str, ratio: float, scale: float) -> list[str]:
    colour = AHEAD if ratio >= 1 else BEHIND
    # The figure of a short bar goes beyond the line at 1×, which would otherwise cross it.
    figure_x = LEFT + max(ratio, 1) * scale + 6
    return [
        _text(LEFT - 10, y + 14, label, 'text-anchor="end"'),
        f'<rect x="{LEFT}" y="{y}" width="{ratio * scale:.1f}" height="{BAR}" fill="{colour}"/>',
        _text(figure_x, y + 14, f"{ratio:.2f}×", f'font-weight="600" fill="{colour}"'),
    ]


def _text(x: float, y: float, content: str, attributes: str) -> str:
    return f'<text x="{x:.1f}" y="{y}" {attributes}>{escape(content)}</text>'
