import json

import pytest

from tests.support.requests import CLIP, PICTURE
from tools.parity.audio import synthetic_clip


def say(question, answer):
    return {
        "messages": [
            {"role": "user", "content": question},
            {"role": "assistant", "content": answer},
        ]
    }


@pytest.fixture(scope="package")
def mixed_rows(tmp_path_factory):
    """Rows of text, audio and an image, whose lengths all differ."""
    folder = tmp_path_factory.mktemp("rows")
    (folder / "long.wav").write_bytes(CLIP.wav)
    (folder / "short.wav").write_bytes(synthetic_clip(9000).wav)
    (folder / "picture.png").write_bytes(PICTURE.png)
    text = {"type": "text", "text": "What is this?"}
    rows = [
        say([text, {"type": "audio", "audio": "long.wav"}], "one two three four five six"),
        say("Count.", "one two"),
        say([{"type": "image_url", "image_url": {"url": "picture.png"}}, text], "nine"),
        say("Count on from six.", "seven eight nine"),
        say([{"type": "audio", "path": "short.wav"}], "zero"),
    ]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "rows.jsonl"
