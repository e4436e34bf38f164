"""Collects the intermediates of one forward pass of a transformers model."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Callable
from unittest import mock

import numpy as np
import torch

from .trace import Trace


class Recorder(ExitStack):
    """A context whose hooks are removed when it ends. `trace` fills in the order of computation."""

    def __init__(self) -> None:
        super().__init__()
        self.trace: Trace = {}

    def add(self, name: str, rows: torch.Tensor) -> None:
        """Appends a copy, since models update tensors in place. Trailing dimensions are joined."""
        earlier = [self.trace[name]] if name in self.trace else []
        self.trace[name] = np.concatenate([*earlier, rows.flatten(1).numpy()])

    def on_output(
        self, module: torch.nn.Module, name: str, rows: Callable[[Any], torch.Tensor]
    ) -> None:
        """Records `rows(output)` when `module` returns."""
        hook = module.register_forward_hook(lambda _, __, output: self.add(name, rows(output)))
        self.callback(hook.remove)

    def on_call(self, owner: object, method: str, observe: Callable[..., None]) -> None:
        """Calls `observe(result, *args, **kwargs)` when a method of `owner` returns."""
        original = getattr(owner, method)

        def observed(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            observe(result, *args, **kwargs)
            return result

        self.enter_context(mock.patch.object(owner, method, observed))
