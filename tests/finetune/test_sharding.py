"""Two processes with FSDP and activation checkpointing, beside one without."""

import json

import pytest
import torch

from finetune.processes import Processes
from tests.finetune.gradients import gradients
from tests.finetune.running import finish, start

CASES = [
    (name, method, fsdp)
    for name in ("3n", "e2b-f32")
    for method, fsdp in [("full", "layer"), ("full", "stack"), ("lora", "layer")]
]


@pytest.fixture(scope="module")
def settings(models, mixed_rows):
    rows = str(mixed_rows)
    fixed = {"output": "unused", "data": {"train": rows, "validation": rows}, "dtype": "float32"}
    fixed |= {"train_towers": True, "micro_batch_size": 1}
    return [
        {**fixed, "model": str(models.folder(name)), "method": method, "fsdp": fsdp}
        for name, method, fsdp in CASES
    ]


@pytest.fixture(scope="module")
def sharded(settings, tmp_path_factory):
    file = tmp_path_factory.mktemp("sharded") / "results.pt"
    torchrun = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "-m"]
    arguments = ["tests.finetune.gradients", json.dumps(settings), file]
    finish(start(*torchrun, *arguments, module="torch.distributed.run"))
    return torch.load(file)


@pytest.mark.parametrize("case", range(len(CASES)), ids=["-".join(case) for case in CASES])
def test_loss_and_gradients_equal_a_plain_run(settings, sharded, case):
    plain = {**settings[case], "activation_checkpointing": False}
    expected_loss, expected = gradients(plain, Processes(torch.device("cpu")))
    loss, found = sharded[case]
    assert loss == pytest.approx(expected_loss, rel=1e-6)
    assert found.keys() == expected.keys()
    for name, gradient in expected.items():
        # Only the order in which the rows' gradients are added differs.
        assert (found[name] - gradient).norm() <= 1e-5 * gradient.norm(), name
    for part in ("self_attn.k_proj", "audio_tower", "embed_vision"):
        assert any(part in name and each.any() for name, each in expected.items()), part
