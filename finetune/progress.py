"""How far a run has come, and its losses."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from finetune import InputError

FILE = "progress.json"


@dataclass
class Progress:
    # The settings and the data's digest.
    course: dict[str, Any]
    # The loss of each step.
    training: list[float] = field(default_factory=list)
    # Each has a step, and the loss after it.
    validation: list[tuple[int, float]] = field(default_factory=list)

    @property
    def step(self) -> int:
        return len(self.training)

    @property
    def best(self) -> tuple[int, float]:
        return min(self.validation, key=lambda entry: entry[1])

    @classmethod
    def read(cls, folder: Path, course: dict[str, Any]) -> Progress:
        """That which was saved in `folder`, or a new one."""
        if not (folder / FILE).exists():
            return cls(course)
        saved = cls(**json.loads((folder / FILE).read_bytes()))
        if changed := [key for key, value in saved.course.items() if course.get(key) != value]:
            raise InputError(
                f"{folder.parent} holds a run with other {', '.join(changed)}; "
                "choose another output, or delete it"
            )
        return saved

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(asdict(self)))

    def plot(self, path: Path) -> None:
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        axes.plot(range(1, self.step + 1), self.training, label="training", linewidth=0.8)
        axes.plot(*zip(*self.validation), label="validation", marker="o")
        axes.set(xlabel="step", ylabel="loss per token")
        axes.legend()
        figure.savefig(path)
