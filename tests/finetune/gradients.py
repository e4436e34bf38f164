"""Finds one step's loss and gradients. Under torchrun, it saves them for each case in a file."""

import json
import sys
from pathlib import Path

import torch

from finetune import datasets, processes
from finetune.config import Config
from finetune.examples import Encoder
from finetune.learner import Learner
from finetune.trainer import Trainer, whole


def gradients(settings, group):
    config = Config.model_validate(settings)
    source = Path(config.model)
    learner = Learner(source, config)
    for name, weight in learner.learning().items():
        if "lora_B" in name:  # At zero, its other half would get no gradient.
            torch.nn.init.normal_(weight, std=0.02)
    trainer = Trainer(config, source, learner, datasets.load(config, Encoder(source)), group)
    loss = trainer.find_gradients(range(5))
    return loss, {name: whole(weight.grad) for name, weight in trainer.weights.items()}


if __name__ == "__main__":
    with processes.join() as group:
        results = [gradients(settings, group) for settings in json.loads(sys.argv[1])]
        if group.is_first:
            torch.save(results, sys.argv[2])
