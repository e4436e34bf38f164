"""The benchmark gives both servers the same work, and refuses a comparison that is not fair."""

import base64
import io
import wave

import pytest
from benchmark import report, rounds
from benchmark.cache import BenchmarkError, cached
from benchmark.rows import ROWS, Outcome, Requests

WORDS = [f" w{index}" for index in range(1000)]


@pytest.fixture
def run(fakes):
    """Runs rows on two fake servers, the second with options. Returns results and prompts."""

    def run(row, *options, count=1):
        commands = {"A": fakes.command("A"), "B": fakes.command("B", *options)}
        return rounds.run(commands, [ROWS[row]], count, Requests(WORDS)), fakes.sent()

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


def test_a_text_peer_gets_the_same_prompts_after_the_others_and_one_at_a_time(fakes):
    commands, peers = {"A": fakes.command("A")}, {"C": fakes.command("C")}
    results = rounds.run(commands, [ROWS["prefill"], ROWS["streams"]], 2, Requests(WORDS), peers)
    sent = [(name, prompt) for name, prompt in fakes.sent() if len(prompt.split()) == 511]
    assert "".join(name for name, _ in sent) == "ACAC"
    assert sent[0][1] == sent[1][1] != sent[2][1] == sent[3][1]
    assert list(results[ROWS["streams"].quantity]) == ["A"]
    assert len(results[rounds.MEMORY]["C"]) == 2


def test_a_text_peer_must_count_the_same_prompt_tokens(fakes):
    peers = {"C": fakes.command("C", "--extra-prompt-tokens=5")}
    with pytest.raises(BenchmarkError, match="different prompt tokens"):
        rounds.run({"A": fakes.command("A")}, [ROWS["prefill"]], 1, Requests(WORDS), peers)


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


def test_each_peer_has_its_own_ratio_and_a_blank_where_it_did_not_run():
    results = {
        ROWS["decode"].quantity: {"A": [30], "B": [15], "C": [10]},
        rounds.START: {"A": [2], "B": [1]},
    }
    assert report.table(results, ["A", "B", "C"]).splitlines()[2:] == [
        "| Decode, tokens/s  | 30.0 | 15.0 | 2.00× | 10.0 | 3.00× |",
        "| Start to ready, s | 2.00 | 1.00 | 0.50× |      |       |",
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
