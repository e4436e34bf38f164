"""The model as it is trained: which of its weights learn, its loss, and how it is sharded."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import peft
import torch
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from transformers import AutoModelForImageTextToText

from finetune.batches import IGNORED, Batch
from finetune.config import Config
from finetune.processes import Processes

TOWERS = re.compile(r"model\.(audio_tower|vision_tower|embed_audio|embed_vision)\.")
BACKBONE_LINEARS = re.compile(r"model\.language_model\.layers\.\d+\.(self_attn|mlp)\.\w+_proj$")
# Transformers reads these layers' weights without calling them.
UNADAPTABLE = re.compile(r"relative_position_embedding|patch_embedder")


def load_model(folder: Path, dtype: torch.dtype) -> Any:
    # Eager attention, the only other kind that all parts have, inverts Gemma 4's audio mask.
    return AutoModelForImageTextToText.from_pretrained(
        folder, dtype=dtype, attn_implementation="sdpa"
    )


class Learner(nn.Module):  # type: ignore[misc]
    """Calling it gives the sum of a batch's losses. The weights that learn are FP32."""

    def __init__(self, folder: Path, config: Config) -> None:
        super().__init__()
        self._dtype = getattr(torch, config.dtype)
        self.model = load_model(folder, self._dtype if config.method == "lora" else torch.float32)
        self.adapter: peft.LoraConfig | None = None
        if config.method == "lora":
            self._add_adapter(config)
        elif not config.train_towers:
            for name, weight in self.model.named_parameters():
                weight.requires_grad_(not TOWERS.match(name))
        if config.activation_checkpointing:
            # The reentrant kind would lose the gradient of keys that a layer hands to later ones.
            self.model.model.language_model.gradient_checkpointing_enable({"use_reentrant": False})

    def _add_adapter(self, config: Config) -> None:
        def is_adapted(name: str) -> bool:
            in_tower = config.train_towers and TOWERS.match(name) and not UNADAPTABLE.search(name)
            return bool(in_tower or BACKBONE_LINEARS.match(name))

        linears = [n for n, module in self.model.named_modules() if isinstance(module, nn.Linear)]
        self.adapter = peft.LoraConfig(
            r=config.lora.rank,
            lora_alpha=config.lora.alpha,  # type: ignore[arg-type]
            lora_dropout=config.lora.dropout,
            target_modules="|".join(re.escape(name) for name in linears if is_adapted(name)),
        )
        torch.manual_seed(config.seed)
        peft.get_peft_model(self.model, self.adapter)  # Changes the model in place.
        self.adapter.base_model_name_or_path = config.model

    def shard(self, config: Config, processes: Processes) -> None:
        """Moves the weights to the device, and divides them among the processes.

        The towers are never a unit of their own, since one process may have a clip and another not.
        """
        if processes.count == 1:
            self.to(processes.device)
            return
        mesh = init_device_mesh(processes.device.type, (processes.count,))
        layers = self.model.model.language_model.layers if config.fsdp == "layer" else []
        for unit in (*layers, self):
            fully_shard(unit, mesh=mesh)

    def learning(self) -> dict[str, torch.Tensor]:
        """The weights that learn, by their names in the model."""
        return {name: each for name, each in self.model.named_parameters() if each.requires_grad}

    def forward(self, batch: Batch) -> torch.Tensor:
        device = self.model.lm_head.weight.device
        inputs = {name: tensor.to(device) for name, tensor in batch.inputs.items()}
        targets = batch.targets.to(device)
        learned = targets != IGNORED
        with torch.autocast(device.type, self._dtype, enabled=self._dtype != torch.float32):
            hidden = self.model.model(**inputs, use_cache=False).last_hidden_state
            # Only these rows go through the head, whose output is 1 MB a row.
            logits = self.model.lm_head(hidden[learned]).float()
        if cap := self.model.config.text_config.final_logit_softcapping:
            logits = cap * torch.tanh(logits / cap)
        loss = nn.functional.cross_entropy(logits, targets[learned], reduction="sum")
        # Processes must agree on which weights have gradients, whatever media each batch has.
        towers = [weight for name, weight in self.learning().items() if TOWERS.match(name)]
        return loss + 0 * sum(weight.sum() for weight in towers if self.training)
