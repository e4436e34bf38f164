"""`plexus selftest` and `plexus bench`. test_gpu_check.py runs the whole self-test."""

import re

import pytest

from tests.support.cuda import emulated
from tests.support.paths import DEMO
from tests.support.plexus import refusal, run

BRIEF = ("--prompt-tokens", 40, "--streams", "1,3", "--reply-tokens", 3, "--rounds", 1)


def rates(output):
    found = re.findall(r"^(\S.*?) +([\d.]+) tokens/s$", output, re.MULTILINE)
    return {name: float(rate) for name, rate in found}


def test_the_self_test_goes_on_to_the_suite_after_a_failed_start(tmp_path):
    fault = tmp_path / "fault"
    fault.touch()
    environment = {"EMULATOR_FAULT_FILE": str(fault), "GTEST_FILTER": "*.NewMemoryIsZero/*"}
    result = run("selftest", *emulated(), **environment)
    assert result.returncode == 1
    assert result.stderr.endswith("the start-up check failed; Operations: some tests failed\n")


def test_the_self_test_checks_a_model_of_ones_own():
    result = run("selftest", "--device", "cpu", "--only", "models", "--model", DEMO)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(re.findall(rf"^{DEMO.name} .* ok$", result.stdout, re.M)) == 8


@pytest.mark.parametrize("model", [("--model", DEMO), ("--random", "GEMMA-3n-small")])
def test_bench_prints_each_rate(model):
    found = rates(run("bench", "--device", "cpu", *model, *BRIEF).stdout)
    assert list(found)[:3] == ["Prefill, 40 tokens", "Decode, 1 stream", "Decode, 3 streams"]
    assert [name.split(",")[0] for name in found][3:] == [
        "Sampling",
        "Sampling",
        "Audio tower",
        "Vision tower",
    ]
    assert all(rate > 0 for rate in found.values())


def test_bench_decodes_at_depths_and_times_whole_requests():
    work = ("--prompt-tokens", "9,30", "--depths", "5,60", "--clients", 4, "--client-tokens", 7)
    found = rates(run("bench", "--model", DEMO, "--modalities", "text", *work).stdout)
    for mean, parts in [
        ("Prefill, mean of 2 lengths", ["Prefill, 9 tokens", "Prefill, 30 tokens"]),
        ("Decode, mean of 2 depths", ["Decode, depth 5", "Decode, depth 60"]),
    ]:
        assert found[mean] == pytest.approx(sum(found[part] for part in parts) / 2, abs=0.11)
    assert found["Requests, 4 at once"] > 0
    result = run("bench", "--model", DEMO, "--prompt-tokens", 9, "--depths", 4090)
    assert "needs a context of 4154 tokens" in result.stderr


def test_bench_fits_its_default_lengths_to_the_context():
    found = rates(run("bench", "--model", DEMO, "--modalities", "text", "--rounds", 1).stdout)
    assert list(found)[:2] == ["Prefill, 512 tokens", "Prefill, 4095 tokens"]


def test_bench_counts_what_a_token_takes_on_a_gpu():
    result = run("bench", "--random", "gemma-4-small", "--modalities", "text", *BRIEF, *emulated())
    # Its matrices hold 286,720 values in BF16.
    assert re.search(r"takes \d+ launches, in one graph, and reads 0.6 MB", result.stdout), result
    assert len(rates(result.stdout)) == 5


def test_bench_says_what_it_lacks():
    assert "pass --model or --random" in refusal("bench")
    assert "gemma-4-E4B" in refusal("bench", "--random", "big")
    result = run("bench", "--model", DEMO, "--prompt-tokens", 5000)
    assert "needs a context of 5001 tokens, but the model's is 4096" in result.stderr
