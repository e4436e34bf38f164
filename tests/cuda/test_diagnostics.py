"""`plexus selftest` and `plexus bench`."""

import re
import subprocess

import pytest

from tests.support.cuda import emulated
from tests.support.paths import BIN, DEMO
from tests.support.plexus import TIMEOUT, refusal, run

BRIEF = ("--prompt-tokens", 40, "--streams", "1,3", "--reply-tokens", 3, "--rounds", 1)


def rates(output):
    found = re.findall(r"^(\S.*?) +([\d.]+) tokens/s$", output, re.MULTILINE)
    return {name: float(rate) for name, rate in found}


def test_the_self_test_runs_the_suite_the_models_and_the_kernels():
    # ctest runs the whole suite on the emulator.
    result = run("selftest", *emulated(), "--quick", GTEST_FILTER="*.NewMemoryIsZero/*")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[  PASSED  ] 2 tests" in result.stdout
    assert len(re.findall(r"^gemma-\S+-small +\w+, \w+ +\S+  ok$", result.stdout, re.M)) == 12
    assert len(re.findall(r"^(\w+ product|Attention).*%$", result.stdout, re.M)) == 18
    assert result.stdout.endswith("The self-test passed.\n")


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
    assert len(re.findall(rf"^{DEMO.name} .* ok$", result.stdout, re.M)) == 6


@pytest.mark.parametrize("model", [("--model", DEMO), ("--random", "GEMMA-3n-small")])
def test_bench_prints_each_rate_in_the_small_program_too(model):
    command = [BIN / "plexus-diagnostics", "bench", "--device", "cpu", *model, *BRIEF]
    found = rates(subprocess.check_output(list(map(str, command)), text=True, timeout=TIMEOUT))
    assert list(found)[:3] == ["Prefill, 40 tokens", "Decode, 1 stream", "Decode, 3 streams"]
    assert [name.split(",")[0] for name in found][3:] == ["Audio tower", "Vision tower"]
    assert all(rate > 0 for rate in found.values())


def test_bench_counts_what_a_token_takes_on_a_gpu():
    result = run("bench", "--random", "gemma-4-small", "--modalities", "text", *BRIEF, *emulated())
    # Its matrices hold 286,720 values in BF16.
    assert re.search(r"takes \d+ launches, in one graph, and reads 0.6 MB", result.stdout), result
    assert len(rates(result.stdout)) == 3


def test_bench_says_what_it_lacks():
    assert "pass --model or --random" in refusal("bench")
    assert "gemma-4-E4B" in refusal("bench", "--random", "big")
    result = run("bench", "--model", DEMO, "--prompt-tokens", 5000)
    assert "needs a context of 5001 tokens, but the model's is 4096" in result.stderr
