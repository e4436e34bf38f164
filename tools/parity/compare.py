"""How far a trace is from its reference, and how far it may be."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .trace import Trace

# The most that any one value may be off with `--precision exact`, as a share of the reference
# tensor's root mean square. A name takes the first pattern that it matches.
#
# Each is five to twenty times what FP32's rounding causes. docs/accuracy.md has the measurements.
TOLERANCES = {
    "*_ids": 0.0,
    "audio.mel": 2e-4,
    "audio.conv.*": 5e-4,
    "audio.*": 1e-4,
    "image.*": 1e-4,
    "embeddings": 1e-4,
    "ple": 1e-4,
    "planes": 1e-4,
    "layer.*": 1e-3,
    "collapsed": 1e-3,
    "logits": 1e-3,
}


def tolerance(name: str) -> float:
    for pattern, value in TOLERANCES.items():
        if fnmatchcase(name, pattern):
            return value
    raise KeyError(f"no tolerance is defined for {name}")


@dataclass(frozen=True)
class Difference:
    """How one tensor differs from its reference."""

    name: str
    # Infinite if the two cannot be compared, or a value is not finite.
    error: float
    tolerance: float
    detail: str

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance


@dataclass(frozen=True)
class Comparison:
    # In the order of the reference, so that the first failure is nearest to the cause.
    differences: tuple[Difference, ...]

    @property
    def first_failure(self) -> Difference | None:
        return next((difference for difference in self.differences if not difference.ok), None)

    def table(self) -> str:
        first = self.first_failure
        lines = [
            f"first out of tolerance: {first.name}, {first.detail}" if first else "all agree",
            f"{'tensor':<20}{'error':>9}{'allowed':>9}",
        ]
        for row in self.differences:
            numbers = f"{row.error:>9.1e}{row.tolerance:>9.0e}"
            lines.append(f"{row.name:<20}{numbers}  {'ok  ' if row.ok else 'FAIL'}  {row.detail}")
        return "\n".join(lines)


def compare(actual: Trace, expected: Trace, *, bitwise: bool = False) -> Comparison:
    """Compares every tensor of either trace: within TOLERANCES, or else bit for bit."""
    differences = []
    for name, reference in expected.items():
        allowed = 0.0 if bitwise else tolerance(name)
        error, detail = _measure(actual.get(name), reference)
        if bitwise and error == 0 and actual[name].tobytes() != reference.tobytes():
            error, detail = math.inf, "equal values, but not the same bits"
        differences.append(Difference(name, error, allowed, detail))
    for name in sorted(actual.keys() - expected.keys()):
        differences.append(Difference(name, math.inf, 0.0, "not in the reference"))
    return Comparison(tuple(differences))


def _measure(actual: NDArray[Any] | None, expected: NDArray[Any]) -> tuple[float, str]:
    shape = list(expected.shape)
    if actual is None:
        return math.inf, f"missing, expected {shape}"
    if actual.shape != expected.shape:
        return math.inf, f"shape {list(actual.shape)}, expected {shape}"

    gaps = np.nan_to_num(np.abs(actual.astype(np.float64) - expected), nan=np.inf, posinf=np.inf)
    if not gaps.any():
        return 0.0, f"{shape} equal"
    # Of ids, the first wrong one explains the rest.
    is_ids = np.issubdtype(expected.dtype, np.integer)
    row, column = np.unravel_index(np.argmax(gaps > 0 if is_ids else gaps), gaps.shape)
    detail = (
        f"{shape} at [{row}, {column}]: {actual[row, column]:.7g},"
        f" expected {expected[row, column]:.7g}"
    )
    scale = root_mean_square(expected)
    return (math.inf if is_ids or scale == 0 else float(gaps[row, column]) / scale), detail


def root_mean_square(values: NDArray[Any]) -> float:
    return math.sqrt(np.mean(np.square(values, dtype=np.float64)))


def log_softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def kl_divergence(logits: NDArray[Any], expected_logits: NDArray[Any]) -> NDArray[np.float64]:
    """For each row, the nats lost by using `logits` in place of `expected_logits`."""
    actual, expected = log_softmax(logits), log_softmax(expected_logits)
    return np.asarray((np.exp(expected) * (expected - actual)).sum(axis=-1))
