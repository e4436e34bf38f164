"""The benchmark gives both servers the same work, and refuses a comparison that is not fair."""

import base64
import io
import json
import sys
import wave
from pathlib import Path

import pytest
from benchmark import report, rounds
from benchmark.cache import BenchmarkError, cached
from benchmark.rows import ROWS, Outcome, Requests

WORDS = [f" w{index}" for index in range(1000)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs rows on two fake servers, the second with options. Returns results and prompts."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    journal = tmp_path / "journal"
    fake = [sys.executable, Path(__file__).with_name("fake_server.py")]

    def run(row, *options, count=1):
        commands = {"A": [*fake, "A", journal], "B": [*fake, "B", journal, *options]}
        results = rounds.run(commands, [ROWS[row]], count, Requests(WORDS))
        return results, [json.loads(line) for line in journal.read_text().splitlines()]

    return run


def test_the_servers_take_turns_at_the_same_prompts_and_none_repeats(run):
    results, sent = run("prefill", "--extra-prompt-tokens=4", count=3)
    assert "".join(name for name, prompt in sent if len(prompt.split()) == 511) == "ABBAAB"
    first, second = ([prompt for name, prompt in sent if name == server] for server in "AB")
    assert first == second
    assert len(set(first)) == len(first)
    assert list(results) == [ROWS["prefill"].quantity, rounds.MEMORY, rounds.START]
    assert all(len(figures[name]) == 3 for figures in results.values() for name in "AB")


@pytest.mark.parametrize(
    ("row", "option", "message"),
    [
        ("prefill", "--extra-prompt-tokens=5", "different prompt tokens.*512.*517"),
        ("streams", "--most-tokens=40", "B made 40 tokens instead of 48"),
        ("decode", "--status=500", "B answered /v1/completions with 500"),
        ("decode", "--no-such-option", "B ended with status 2 while starting; see .*B.log"),
    ],
)
def test_unequal_work_or_a_failure_stops_the_run(run, row, option, message):
    with pytest.raises(BenchmarkError, match=message):
        run(row, option)


def test_each_row_counts_its_own_kind_of_token():
    outcome = Outcome(seconds=2, prompt_tokens=512, reply_tokens=64)
    assert [ROWS[row].figure(outcome) for row in ("prefill", "decode", "audio")] == [256, 32, 2]


def test_each_clip_is_thirty_new_seconds():
    requests = Requests(WORDS)
    clips = [
        ROWS["audio"].requests(requests)[0].body["messages"][0]["content"][0]["input_audio"]["data"]
        for _ in range(2)
    ]
    assert clips[0] != clips[1]
    with wave.open(io.BytesIO(base64.b64decode(clips[0]))) as clip:
        assert (clip.getnframes(), clip.getframerate()) == (480000, 16000)


def test_a_ratio_of_medians_is_above_one_when_the_first_server_is_better():
    results = {
        ROWS["decode"].quantity: {"A": [30, 90, 20], "B": [15, 15, 15]},
        rounds.START: {"B": [6], "A": [2]},
    }
    assert report.table(results, ["A", "B"]).splitlines()[2:] == [
        "| Decode, tokens/s  | 30.0 (20.0–90.0) | 15.0 (15.0–15.0) | 2.00× |",
        "| Start to ready, s | 2.00             | 6.00             | 3.00× |",
    ]


def test_a_half_made_file_is_not_cached(tmp_path):
    def fail(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached(tmp_path / "file", fail)
    assert list(tmp_path.glob("*file")) == []
    assert cached(tmp_path / "file", lambda path: path.write_text("all")).read_text() == "all"
    assert cached(tmp_path / "file", fail).read_text() == "all"
