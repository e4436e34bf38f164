"""Runs, and what Plexus makes of their checkpoints."""

import json
import shutil

import peft
import pytest
import torch

from finetune import InputError
from tests.finetune.running import CONFIGS, changes, finish, progress, start, tensors, train
from tests.support.paths import shared
from tests.support.plexus import EXACT, assert_agree, refusal, trace
from tests.support.requests import IMAGE_AND_CLIP, SHORT_TEXT
from tests.support.server import wait_until
from tests.support.services import serve_grpc
from tools.parity.checkpoint import edit_config, shard
from tools.parity.families.gemma4_random import add_unused_kv_tensors
from tools.parity.reference import Reference
from tools.parity.rpc import fingerprint_of

FULL, LORA, SCRATCH = "gemma3n-gsm8k.yaml", "gemma4-speech-lora.yaml", "from-scratch.yaml"


def assert_same_tensors(first, second):
    first, second = tensors(first), tensors(second)
    assert first and first.keys() == second.keys()
    for name, tensor in first.items():
        torch.testing.assert_close(second[name], tensor, rtol=0, atol=0, equal_nan=True)


def test_gsm8k_lowers_the_validation_loss(models, tmp_path):
    model = models.copy("3n", tmp_path)
    with edit_config(model) as config:
        config["text_config"]["max_position_embeddings"] = 2048
    held_out = tmp_path / "test.jsonl"
    lines = shared("data/gsm8k/test.jsonl").read_bytes().splitlines(keepends=True)
    held_out.write_bytes(b"".join(lines[:10]))
    more = {"data.validation": held_out, "steps": 200, "batch_size": 1}
    rows = shared("data/gsm8k/train.jsonl")
    train(FULL, changes(model, rows, tmp_path / "run", activation_checkpointing=False, **more))
    steps, losses = zip(*progress(tmp_path / "run")["validation"])
    assert steps == (0, 100, 200)
    assert losses[0] > losses[1] > losses[2]
    assert (tmp_path / "run" / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_that_is_killed_resumes_to_the_same_weights(models, mixed_rows, tmp_path):
    def arguments(name):
        more = {"steps": 12, "validate_every": 3, "batch_size": 2, "lora.dropout": 0.1}
        return changes(models.folder("e2b-f32"), mixed_rows, tmp_path / name, **more)

    def has_trained():
        assert killed.poll() is None, killed.stderr.read()
        try:
            return bool(progress(tmp_path / "killed")["training"])
        except FileNotFoundError:
            return False

    killed = start(CONFIGS / LORA, *arguments("killed"))
    wait_until(has_trained, "no step was saved")
    killed.kill()
    killed.communicate()
    assert (
        not (tmp_path / "killed" / "state").exists()
        or progress(tmp_path / "killed")["training"][11:] == []
    )
    for name in ("killed", "whole"):
        train(LORA, arguments(name))
    assert progress(tmp_path / "killed") == progress(tmp_path / "whole")
    for kept in ("best", "last"):
        assert_same_tensors(tmp_path / "killed" / kept, tmp_path / "whole" / kept)
    with pytest.raises(InputError, match="a run with other seed"):
        train(LORA, [*arguments("whole"), "seed=1"])
    shutil.rmtree(tmp_path / "whole" / "state")
    with pytest.raises(InputError, match="would write over"):
        train(LORA, arguments("whole"))


def test_two_processes_write_what_one_would(models, mixed_rows, tmp_path):
    def arguments(count):
        more = {"steps": 2, "validate_every": 1, "processes": count, "learning_rate": 1e-4}
        return changes(models.folder("e2b-f32"), mixed_rows, tmp_path / str(count), **more)

    finish(start(CONFIGS / FULL, *arguments(2)))
    train(FULL, arguments(1))
    one, two = (dict(progress(tmp_path / count)["validation"]) for count in "12")
    assert two == pytest.approx(one, rel=1e-4)
    assert tensors(tmp_path / "2" / "last").keys() == tensors(models.folder("e2b-f32")).keys()


def assert_same_reply(reference, folder, *flags):
    for request in (SHORT_TEXT, IMAGE_AND_CLIP):
        ours = trace(folder, request, *EXACT, *flags)
        assert_agree(ours, reference.trace(request), only=["output_ids", "logits"])


@pytest.mark.parametrize(("name", "config"), [("3n", FULL), ("e2b-bf16", SCRATCH)])
def test_plexus_and_transformers_agree_on_a_checkpoint(models, mixed_rows, tmp_path, name, config):
    train(config, changes(models.folder(name), mixed_rows, tmp_path, steps=2, dtype="bfloat16"))
    before, after = tensors(models.folder(name)), tensors(tmp_path / "last")
    changed = {key.split(".")[1] for key in before if not torch.equal(before[key], after[key])}
    assert "language_model" in changed and ("audio_tower" in changed) == (config == SCRATCH)
    assert_same_reply(Reference(tmp_path / "last"), tmp_path / "last")


@pytest.fixture(scope="module", params=["3n", "e2b-f32"])
def adapted(request, models, mixed_rows, tmp_path_factory):
    """A model, and the output of a run of LoRA on it."""
    model, output = models.folder(request.param), tmp_path_factory.mktemp("adapted")
    train(LORA, changes(model, mixed_rows, output, steps=3, merge=True, learning_rate=1e-3))
    assert progress(output)["validation"][1][1] < progress(output)["validation"][0][1]
    return model, output


def test_plexus_and_peft_agree_on_an_adapter_and_on_its_merge(adapted):
    model, output = adapted
    reference = Reference(model)
    peft.PeftModel.from_pretrained(reference.model, output / "best")
    assert_same_reply(reference, model, "--lora", output / "best")
    assert_same_reply(Reference(output / "merged"), output / "merged")


def test_the_fingerprint_covers_an_adapter(adapted, tmp_path):
    model, output = adapted
    weaker = shutil.copytree(output / "best", tmp_path / "weaker")
    with edit_config(weaker, "adapter_config.json") as config:
        config["lora_alpha"] /= 2
    fingerprints = set()
    for flags in ([], ["--lora", output / "best"], ["--lora", weaker]):
        with serve_grpc(model, "--quantize", "q8", *flags) as services:
            fingerprints.add(fingerprint_of(services))
    assert len(fingerprints) == 3


def test_an_adapter_that_cannot_be_merged_is_refused(adapted, models, tmp_path):
    model, output = adapted
    asked = ["chat", "--prompt", "Hi", "--lora"]
    assert "another model" in refusal(*asked, output / "best", "--model", models.folder("e4b-f32"))
    assert "adapter_config.json" in refusal(*asked, tmp_path, "--model", model)
    dora = shutil.copytree(output / "best", tmp_path / "dora")
    with edit_config(dora, "adapter_config.json") as config:
        config["use_dora"] = True
    assert "use_dora" in refusal(*asked, dora, "--model", model)


@pytest.mark.parametrize("name", ["3n", "e2b-f32"])
def test_import_then_export_changes_no_tensor(models, mixed_rows, tmp_path, name):
    model = models.copy(name, tmp_path)
    if name != "3n":
        add_unused_kv_tensors(model)
        shard(model, 3)
    text = tmp_path / "text.jsonl"
    text.write_text(json.dumps({"question": "a", "answer": "b"}))
    train(
        FULL, changes(model, text, tmp_path / "run", steps=0, dtype="bfloat16", train_towers=True)
    )
    assert_same_tensors(model, tmp_path / "run" / "last")
