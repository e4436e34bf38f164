"""Which rows each step and each process takes, and their tensors."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch.nn.utils.rnn import pad_sequence

from finetune.datasets import Dataset
from finetune.examples import Example
from finetune.processes import Processes

IGNORED = -100


@dataclass
class Batch:
    # The model's arguments.
    inputs: dict[str, torch.Tensor]
    # The token after each position, or IGNORED.
    targets: torch.Tensor

    @property
    def target_count(self) -> int:
        return int((self.targets != IGNORED).sum())


@lru_cache(maxsize=2)
def _order(size: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed} {epoch}").sample(range(size), size)


def rows_of_step(step: int, batch_size: int, size: int, seed: int) -> list[int]:
    """A function of the step alone, so that a resumed run needs no other state."""
    places = range(step * batch_size, (step + 1) * batch_size)
    return [_order(size, seed, place // size)[place % size] for place in places]


def share_of(rows: Sequence[int], batch_size: int, processes: Processes) -> list[Sequence[int]]:
    """This process's batches. All have as many, as they gather weights together; some are empty."""
    count = math.ceil(len(rows) / (batch_size * processes.count)) * processes.count
    places = range(processes.rank, count, processes.count)
    return [rows[place * batch_size : (place + 1) * batch_size] for place in places]


def make_batch(dataset: Dataset, rows: Sequence[int]) -> Batch:
    """Padding comes last, where a causal model needs no mask for it."""
    examples = [dataset.example(row) for row in rows] or [Example([0, 0], [False, False])]
    ids = pad_sequence([torch.tensor(example.ids) for example in examples], batch_first=True)
    learned = pad_sequence([torch.tensor(each.learned) for each in examples], batch_first=True)
    inputs = {"input_ids": ids[:, :-1]}
    for name in {name for example in examples for name in example.features}:
        tensors = [tensor for example in examples for tensor in example.features.get(name, [])]
        inputs[name] = pad_sequence(tensors, batch_first=True)
    return Batch(inputs, ids.masked_fill(~learned, IGNORED)[:, 1:])
