"""What a reference needs to know of an architecture."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Protocol

import torch

from ..recorder import Recorder
from ..request import Request

# Keyword arguments of a transformers model, for a batch of one prompt.
Inputs = dict[str, torch.Tensor]


class Family(Protocol):
    # The transformers class that generates text.
    model_class: Any

    def adapt(self, model: Any) -> None:
        """Changes a loaded model wherever Plexus defines its result otherwise."""

    def load_processor(self, folder: Path) -> Any:
        """The processor, or the tokenizer of a text model."""

    def encode(self, processor: Any, prompt: str, request: Request) -> Inputs:
        """`input_ids` for the rendered `prompt`, and the features of the request's media."""

    def record(self, model: Any, inputs: Inputs, recorder: Recorder) -> None:
        """Hooks every traced intermediate but the ids, keys, values and logits."""
