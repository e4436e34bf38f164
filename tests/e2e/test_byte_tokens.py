"""Replies that are made of byte tokens, which need not be whole characters."""

import pytest

from tests.support.reciter import make_reciter
from tests.support.requests import SHORT_TEXT
from tests.support.server import Server

# Characters of three and of four bytes, then a byte that UTF-8 never uses. None comes twice.
SCRIPT = "깰a😀b".encode() + b"\xffc"


@pytest.fixture(scope="module")
def reciter(models, tmp_path_factory):
    with Server(make_reciter(models, tmp_path_factory.mktemp("reciter"), SCRIPT)) as server:
        yield server


def test_bytes_join_into_characters(reciter):
    assert reciter.chat_text(SHORT_TEXT) == "깰a😀b\ufffdc"
    assert reciter.streamed_text(SHORT_TEXT) == "깰a😀b\ufffdc"


def test_logprobs_carry_the_raw_bytes(reciter):
    entries = reciter.chat(SHORT_TEXT, logprobs=True).choices[0].logprobs.content
    assert [entry.bytes for entry in entries] == [[byte] for byte in SCRIPT] + [[]]


@pytest.mark.parametrize("limit", range(1, len(SCRIPT)))
def test_a_stream_that_is_cut_anywhere_equals_the_plain_reply(reciter, limit):
    plain = reciter.chat_text(SHORT_TEXT, max_tokens=limit)
    assert reciter.streamed_text(SHORT_TEXT, max_tokens=limit) == plain
    assert plain.rstrip("\ufffd") == SCRIPT[:limit].decode(errors="replace").rstrip("\ufffd")


def test_streams_of_random_tokens_equal_the_plain_replies(models):
    replies = []
    with Server(models.folder("e2b-bf16")) as server:
        for seed in range(8):
            options = {"temperature": 2, "seed": seed, "max_tokens": 100}
            replies.append(server.chat_text(SHORT_TEXT, **options))
            assert server.streamed_text(SHORT_TEXT, **options) == replies[-1]
    assert "\ufffd" in "".join(replies), "no reply held a stray byte"
