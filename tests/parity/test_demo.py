"""Trained weights on real speech: the demo model, which writes down spoken digits."""

import pytest

from tests.support.paths import DEMO, shared
from tests.support.plexus import EXACT, MODES, assert_agree, chat, trace
from tests.support.requests import SAMPLE, SAMPLE_FILE
from tools.parity.audio import Audio
from tools.parity.request import Request
from tools.parity.trace import output_ids

PROMPT = "Write down the digits."
RECORDINGS = [f"{index:02}.wav" for index in range(24)]


def transcribe(path):
    return Request.user(PROMPT, Audio.read(path), max_tokens=32)


@pytest.mark.parametrize("name", RECORDINGS)
def test_chat_gives_the_transcript_of_transformers(models, name):
    path = shared("data/digits/test") / name
    expected = models.reference("demo").greedy_text(transcribe(path))
    assert chat(DEMO, *EXACT, "--prompt", PROMPT, "--audio", path) == expected + "\n"


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_server_streams_the_transcript_of_transformers(models, demo_server, name):
    request = transcribe(shared("data/digits/test") / name)
    assert demo_server.streamed_text(request) == models.reference("demo").greedy_text(request)


def test_every_intermediate_matches_on_the_sample(models):
    actual = trace(DEMO, SAMPLE, *EXACT)
    assert_agree(actual, models.reference("demo").trace(SAMPLE, output_ids(actual)))


@pytest.mark.parametrize("mode", ["exact", "fast", "q8"])
def test_the_sample_is_transcribed(mode):
    assert chat(DEMO, *MODES[mode], "--audio", SAMPLE_FILE) == "three one four one five\n"
