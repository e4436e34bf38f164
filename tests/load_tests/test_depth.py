"""A depth row computes its prompt once, and keeps that work out of the decode rate."""

import pytest
from benchmark import depth
from benchmark.cache import BenchmarkError
from benchmark.rows import Requests

WORDS = [f" w{index}" for index in range(1000)]


def test_one_prompt_serves_every_round_and_the_servers_take_turns(fakes):
    commands = {name: fakes.command(name, "--token-seconds=0.001") for name in "AB"}
    results = depth.run(commands, 1600, 3, Requests(WORDS))
    sent = [(name, prompt) for name, prompt in fakes.sent() if len(prompt.split()) == 1599]
    assert "".join(name for name, _ in sent) == "AB" + "AABB" + "BBAA" + "AABB"
    assert len({prompt for _, prompt in sent}) == 1
    assert {quantity.title: len(figures["B"]) for quantity, figures in results.items()} == {
        "A prompt of 1,600 tokens": 1,
        "Decode after 1,600 tokens": 3,
        "Peak memory at 1,600 tokens": 1,
    }


def test_the_rate_leaves_out_what_every_request_costs(fakes):
    command = fakes.command("A", "--request-seconds=0.6", "--token-seconds=0.01")
    prompt, decode, _ = depth.run({"A": command}, 1600, 1, Requests(WORDS)).values()
    assert prompt["A"][0] >= 0.6
    # The whole request would give 52.
    assert decode["A"][0] == pytest.approx(100, rel=0.3)


def test_a_second_miss_is_measured_again(fakes):
    depth.run({"A": fakes.command("A", "--cache-after=2")}, 1600, 1, Requests(WORDS))
    assert sum(len(prompt.split()) == 1599 for _, prompt in fakes.sent()) == 1 + 2 + 2


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--cache-after=100", "B had 0 and then 0 of 1600 prompt tokens in its cache"),
        ("--extra-prompt-tokens=5", "different prompt tokens"),
        ("--most-tokens=40", "B made 40 tokens instead of 65"),
    ],
)
def test_a_missed_cache_or_unequal_work_stops_the_run(fakes, option, message):
    commands = {"A": fakes.command("A"), "B": fakes.command("B", option)}
    with pytest.raises(BenchmarkError, match=message):
        depth.run(commands, 1600, 1, Requests(WORDS))
