"""A bad request gets a 400 that names the field and the cause, and the next one works."""

import json
import math
import re
import struct

import pytest

from tests.support.requests import SAMPLE
from tools.parity.audio import SAMPLE_RATE, Audio, synthetic_clip
from tools.parity.request import Request

AUDIO_FIELD = "messages[0].content[1].input_audio.data"
CONTEXT = 4096


def float_wav(samples):
    data = struct.pack(f"<{len(samples)}f", *samples)
    layout = struct.pack("<IHHIIHH", 16, 3, 1, SAMPLE_RATE, 4 * SAMPLE_RATE, 4, 32)
    chunks = b"WAVEfmt " + layout + b"data" + struct.pack("<I", len(data)) + data
    return Audio(b"RIFF" + struct.pack("<I", len(chunks)) + chunks)


# Each with a regular expression for its cause.
BAD_CLIPS = {
    "not audio": (Audio(b"These bytes are prose, and no recording. " * 50), "format|not .*audio"),
    "no bytes": (Audio(b""), "empty"),
    "no samples": (synthetic_clip(0), "empty|no (audio|samples|sound)|short"),
    "too short": (synthetic_clip(160), "short|at least"),
    "nan": (float_wav([0.1] * 8000 + [math.nan] + [0.1] * 8000), r"\bnan\b|finite"),
    "infinity": (float_wav([0.1] * 8000 + [math.inf] + [0.1] * 8000), "finite|infinit"),
    "longer than the context": (synthetic_clip(200 * SAMPLE_RATE), "too long.*context"),
}


def assert_refused(server, body, field, cause, path="/v1/chat/completions"):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = server.http.post(path, content=content, headers={"content-type": "application/json"})

    assert response.status_code == 400, response.text
    error = response.json()["error"]
    assert (error["type"], error["param"]) == ("invalid_request_error", field), error
    assert re.search(cause, error["message"], re.IGNORECASE), error
    assert server.chat_text(SAMPLE) == "three one four one five"


@pytest.mark.parametrize("body", [b"", b'{"messages": [', b"hello", b'{"model": "\xff"}'])
def test_malformed_json(demo_server, body):
    assert_refused(demo_server, body, None, "JSON")


@pytest.mark.parametrize("stream", [False, True])
def test_bad_base64(demo_server, stream):
    body = {**SAMPLE.to_openai(), "stream": stream}
    body["messages"][0]["content"][1]["input_audio"]["data"] = "this is *not* it!"
    assert_refused(demo_server, body, AUDIO_FIELD, "base64")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", BAD_CLIPS)
def test_a_bad_clip(demo_server, name, stream):
    clip, cause = BAD_CLIPS[name]
    body = {**Request.user("Listen.", clip).to_openai(), "stream": stream}
    assert_refused(demo_server, body, AUDIO_FIELD, cause)


def test_the_field_is_that_of_the_bad_clip_among_good_ones(demo_server):
    good, (bad, cause) = SAMPLE.clips()[0], BAD_CLIPS["nan"]
    body = Request.user(good, "and", bad, good).to_openai()
    assert_refused(demo_server, body, "messages[0].content[2].input_audio.data", cause)


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_longer_than_the_context(demo_server, stream):
    body = {**Request.user("one two " * CONTEXT).to_openai(), "stream": stream}
    assert_refused(demo_server, body, "messages", "4,?096")


def test_clips_that_together_overflow_the_context(demo_server):
    body = Request.user(*[synthetic_clip(480_000)] * 6).to_openai()
    assert_refused(demo_server, body, "messages", "4,?096")


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [([300] * (CONTEXT + 1), "4,?096"), ([2, 640], "640")],
    ids=["too long", "unknown id"],
)
def test_a_bad_prompt_of_ids(demo_server, prompt, cause):
    body = {"model": "gpt-4o", "prompt": prompt}
    assert_refused(demo_server, body, "prompt", cause, path="/v1/completions")
