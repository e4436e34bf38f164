"""`plexus inspect`."""

import re

from tests.support.paths import DEMO
from tests.support.plexus import run
from tests.support.services import serve_grpc
from tools.parity.rpc import fingerprint_of


def inspect(*arguments):
    result = run("inspect", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def plan(output):
    return [re.split(r"\s{2,}", line) for line in re.findall(r"^ +(\d+  .*)", output, re.MULTILINE)]


def test_the_plan_shows_whose_keys_each_layer_reads(models):
    output = inspect(models.folder("wide"))
    assert "gemma4: 6 layers, width 256, 4 heads" in output
    assert "text, audio, image" in output
    assert plan(output)[2:] == [
        ["2", "window 8", "64", "2", "itself", "256"],
        ["3", "full", "128", "2", "itself", "256"],
        ["4", "window 8", "64", "2", "layer 2", "512"],
        ["5", "full", "128", "2", "layer 3", "512"],
    ]
    # Keys and values of 2 bytes, in 2 heads of 128, in the 2 full layers that own them.
    assert "2.0 KiB a token" in output


def test_a_gguf_has_the_plan_of_its_twin_and_its_own_types(ggufs):
    output = inspect(ggufs.file("3n-wide", "Q4_K_M"))
    assert plan(output) == plan(inspect(ggufs.source("3n-wide"))) != []
    assert {"F32", "Q4_K", "Q6_K"} <= set(re.findall(r"^\w+", output, re.MULTILINE))


def test_the_fingerprint_is_that_of_a_server_with_the_same_flags():
    with serve_grpc(DEMO, "--quantize", "q8") as services:
        fingerprint = fingerprint_of(services)
    assert fingerprint in inspect("--model", DEMO, "--quantize", "q8")
    assert fingerprint not in inspect(DEMO)
