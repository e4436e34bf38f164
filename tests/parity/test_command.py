"""`python -m tools.parity`, which makes references by hand."""

from safetensors.numpy import load_file

from tests.support.paths import DEMO, PLEXUS
from tests.support.plexus import EXACT, assert_agree, trace
from tests.support.requests import SAMPLE, SAMPLE_FILE
from tools.parity.__main__ import main
from tools.parity.checkpoint import WEIGHTS

ASKED = ("--prompt", "Transcribe this.", "--audio", SAMPLE_FILE, "--max-tokens", 32)


def parity(*arguments):
    return main([str(argument) for argument in arguments])


def test_the_seed_decides_the_weights(tmp_path):
    def weights(name, seed):
        assert parity("random", "--seed", seed, "--output", tmp_path / name) == 0
        return (tmp_path / name / WEIGHTS).read_bytes()

    assert weights("first", 3) == weights("again", 3) != weights("other", 4)


def test_a_saved_reference_matches_a_trace(tmp_path):
    output = tmp_path / "reference.safetensors"
    assert parity("reference", "--model", DEMO, *ASKED, "--output", output) == 0
    assert_agree(trace(DEMO, SAMPLE, *EXACT), load_file(output))


def test_compare_prints_a_row_for_each_tensor(capsys):
    assert parity("compare", "--model", DEMO, *ASKED, "--plexus", PLEXUS) == 0
    verdict, _, *rows = capsys.readouterr().out.splitlines()

    assert verdict == "all agree"
    assert {row.split()[0] for row in rows} == set(trace(DEMO, SAMPLE, *EXACT))
