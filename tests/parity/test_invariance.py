"""The same bits, however the work is divided."""

from itertools import combinations

import pytest

from tests.support.plexus import MODES, assert_agree, trace
from tests.support.requests import LONG_TEXT, SHORT_TEXT, TWO_CLIPS
from tests.support.server import Server
from tools.parity.trace import output_ids

REQUESTS = {"wide": TWO_CLIPS, "llama-bf16": LONG_TEXT}


@pytest.fixture(scope="module", params=MODES)
def mode(request):
    return MODES[request.param]


@pytest.fixture(scope="module")
def server(models, mode):
    with Server(models.folder("wide"), *mode, "--prefix-cache", 0) as server:
        yield server


@pytest.mark.parametrize("name", REQUESTS)
@pytest.mark.parametrize(("step_tokens", "threads"), [(1, 1), (7, 1), (128, 2), (128, 3), (7, 3)])
def test_step_size_and_threads_change_no_bit(models, mode, name, step_tokens, threads):
    def run(step_tokens, threads):
        flags = (*mode, "--step-tokens", step_tokens, "--threads", threads)
        return trace(models.folder(name), REQUESTS[name], *flags)

    assert_agree(run(step_tokens, threads), run(128, 1), bitwise=True)


def test_each_mode_computes_something_else(models):
    """Otherwise the tests here might check one path four times."""
    folder = models.folder("wide")
    logits = {mode: trace(folder, SHORT_TEXT, *flags)["logits"] for mode, flags in MODES.items()}
    for one, other in combinations(MODES, 2):
        assert (logits[one][0] != logits[other][0]).any(), f"{one} equals {other}"


def test_a_prefilled_position_equals_the_same_position_decoded(models, mode, server):
    traced = trace(models.folder("wide"), LONG_TEXT, *mode)
    ids, steps = traced["token_ids"][:, 0].tolist(), len(output_ids(traced))
    start = len(ids) - steps + 1
    assert steps > 1

    def positions(prompt, count):
        logprobs = server.complete(prompt, max_tokens=count, logprobs=5).choices[0].logprobs
        return list(zip(logprobs.tokens, logprobs.token_logprobs, logprobs.top_logprobs))

    prefilled = [positions(ids[: start + step], 1)[0] for step in range(steps)]
    assert prefilled == positions(ids[:start], steps)


def test_a_seed_repeats_a_sampled_reply(server):
    def sample(**seed):
        reply = server.complete("Once", temperature=1.5, max_tokens=32, ignore_eos=True, **seed)
        return reply.choices[0].text

    assert sample(seed=1) == sample(seed=1)
    assert sample(seed=1) != sample(seed=2)
    assert sample() != sample()
