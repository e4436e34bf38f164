"""The prefix cache and the encoder's cache."""

import random

import pytest

from tests.support.requests import PICTURE, PROSE
from tests.support.server import Server
from tools.parity.audio import synthetic_clip
from tools.parity.checkpoint import edit_config
from tools.parity.image import synthetic_image
from tools.parity.request import Message, Request

PAGE = 32


@pytest.fixture(scope="module", params=["3n", "e2b-bf16"])
def servers(request, models):
    """One with caches, and one without."""
    model = models.folder(request.param)
    with Server(model) as cached, Server(model, "--prefix-cache", 0, "--encoder-cache", 0) as plain:
        yield cached, plain


def ask(servers, request, salt=""):
    """The usage of a reply that is the same as without caches."""
    options = {"logprobs": True, "extra_body": {"cache_salt": salt}}
    cached, plain = (server.chat(request, **options) for server in servers)
    assert cached.choices == plain.choices
    assert plain.usage.prompt_tokens_details.cached_tokens == 0
    return cached.usage


def cached_tokens(usage):
    return usage.prompt_tokens_details.cached_tokens


def all_but_the_last_page(usage):
    return (usage.prompt_tokens - 1) // PAGE * PAGE


@pytest.mark.parametrize(
    "pair",
    [
        (synthetic_image(250, 110, seed=1), synthetic_image(250, 110, seed=2)),
        (synthetic_clip(40_000, seed=1), synthetic_clip(40_000, seed=2)),
    ],
    ids=["images", "clips"],
)
def test_other_media_in_the_same_place_are_no_hit(servers, pair):
    first, second = (Request.user("What is it?", medium, PROSE) for medium in pair)
    hits = servers[0].metrics()["plexus_encoder_cache_hits_total"]
    ask(servers, first)
    assert cached_tokens(ask(servers, second)) == 0
    usage = ask(servers, first)
    assert cached_tokens(usage) == all_but_the_last_page(usage)
    assert servers[0].metrics()["plexus_encoder_cache_hits_total"] == hits + 1


def test_another_budget_for_the_same_image_is_no_hit(servers):
    for budget in (70, 140):
        ask(servers, Request.user("How large?", PICTURE, image_budget=budget))


def test_a_salt_separates_tenants(servers):
    request = Request.user(PROSE, synthetic_clip(9000, seed=3))
    hits = servers[0].metrics()["plexus_encoder_cache_hits_total"]
    assert [cached_tokens(ask(servers, request, salt)) > 0 for salt in "aba"] == [
        False,
        False,
        True,
    ]
    assert servers[0].metrics()["plexus_encoder_cache_hits_total"] == hits + 1


def test_a_conversation_reuses_its_earlier_turns(servers):
    opening = Message("user", ("Remember: " + PROSE,))
    first = ask(servers, Request((opening,)))
    later = Request((opening, Message("assistant", ("Yes.",)), Message("user", ("Well?",))))
    assert cached_tokens(ask(servers, later)) >= all_but_the_last_page(first)


@pytest.mark.parametrize("name", ["3n", "e2b-bf16"])
def test_a_prompt_is_still_cached_after_a_reply_longer_than_the_window(models, tmp_path, name):
    folder = models.copy(name, tmp_path)
    with edit_config(folder) as config:
        config["text_config"].update(sliding_window=512, max_position_embeddings=4096)
    prompt = random.Random(1).choices(range(300, 600), k=2000)

    # Too little for every sliding page of the prompt and the reply to stay.
    with Server(folder, "--prefix-cache", "2MiB") as server:
        first, second = (
            server.complete(prompt, max_tokens=600, ignore_eos=True, logprobs=1) for _ in range(2)
        )
        assert server.metrics()['plexus_decoder_kv_cached_pages{kind="sliding"}'] < 2600 // PAGE
    assert first.choices == second.choices
    assert (cached_tokens(first.usage), cached_tokens(second.usage)) == (0, 1984)
