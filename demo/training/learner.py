"""Adds two losses that teach a small Gemma 3n to follow a recording far sooner."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from finetune.batches import IGNORED, Batch
from finetune.config import Config
from finetune.learner import Learner

BLANK = 10
COUNTS = 10
COUNTING_LAYER = 1


class DigitLearner(Learner):
    """Both losses read a state's first values as logits, so they add no weights.

    The encoder's rows must spell the digits, under CTC. In the decoder, each row must hold how many
    digits the encoder has spelled so far, and each token of the reply the place of the next digit.
    Attention then has only to match the two.
    """

    def __init__(self, folder: Path, config: Config, digits: Mapping[int, int]) -> None:
        """`digits` has the digit of each token that is one."""
        super().__init__(folder, config)
        parts = self.model.model
        parts.vision_tower.requires_grad_(False)
        parts.embed_vision.requires_grad_(False)
        self._digits = torch.full([self.model.config.text_config.vocab_size], BLANK)
        self._digits[list(digits)] = torch.tensor(list(digits.values()))
        self._outputs: dict[Any, Any] = {}
        self._tapped = (parts.audio_tower, parts.language_model.layers[COUNTING_LAYER])
        for part in self._tapped:
            part.register_forward_hook(lambda part, _, output: self._outputs.update({part: output}))

    def forward(self, batch: Batch) -> torch.Tensor:
        loss = super().forward(batch)
        if not self.training:
            return loss
        heard, streams = (self._outputs.pop(part) for part in self._tapped)
        in_clip = ~heard.audio_mel_mask  # [clips, rows]
        spelled = 2 * heard.last_hidden_state[..., : BLANK + 1]
        said = self._digits[batch.targets.clamp(min=0)]  # [clips, tokens]
        is_digit = said != BLANK
        loss = loss + functional.ctc_loss(
            spelled.log_softmax(-1).transpose(0, 1),
            said[is_digit],
            in_clip.sum(1),
            is_digit.sum(1),
            blank=BLANK,
            reduction="sum",
            zero_infinity=True,
        )

        best = spelled.argmax(-1).masked_fill(~in_clip, BLANK)
        is_new = (best != BLANK) & (best != functional.pad(best, (1, -1), value=BLANK))
        in_reply = batch.targets != IGNORED
        is_audio = batch.inputs["input_ids"] == self.model.config.audio_token_id
        rows = functional.pad(is_new, (0, int(is_audio[0].sum()) - is_new.shape[1])).cumsum(1)
        active = streams[self.model.config.text_config.altup_active_idx]
        counts = 2 * functional.rms_norm(active, active.shape[-1:])[..., :COUNTS]
        for places, wanted, weight in (
            (is_audio, rows.flatten(), 0.1),
            (in_reply, in_reply.cumsum(1)[in_reply], 0.5),
        ):
            wanted = wanted.clamp(max=COUNTS - 1)
            loss = loss + weight * functional.cross_entropy(counts[places], wanted, reduction="sum")
        return loss
