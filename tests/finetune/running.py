"""Runs the trainer as tools/finetune does, in the tests' own environment."""

import json
import subprocess
import sys

from safetensors.torch import load_file

from finetune import config
from finetune.run import run
from tests.support.paths import ROOT
from tests.support.plexus import TIMEOUT, offline_environment

CONFIGS = ROOT / "finetune" / "configs"


def changes(model, rows, output, **more):
    given = {"model": model, "data.train": rows, "data.validation": rows, "output": output}
    small = {"dtype": "float32", "batch_size": 4, "learning_rate": 3e-3, "processes": 1}
    return [f"{key}={value}" for key, value in {**given, **small, **more}.items()]


def train(name, arguments):
    """In this process, which saves loading torch again."""
    run(config.load(CONFIGS / name, arguments), [])


def start(*arguments, module="finetune"):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = offline_environment(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    return subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        log = process.communicate(timeout=5 * TIMEOUT)[1]
    finally:
        process.terminate()
    assert process.returncode == 0, log
    return log


def progress(output):
    return json.loads((output / "state" / "progress.json").read_text())


def tensors(folder):
    return {k: v for file in folder.glob("*.safetensors") for k, v in load_file(file).items()}
