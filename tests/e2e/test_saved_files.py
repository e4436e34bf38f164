"""Files and requests as editors and shells really save them."""

import json

import pytest

from tests.support.paths import DEMO
from tests.support.plexus import refusal
from tests.support.replies import CHAT
from tests.support.requests import IMAGE_AND_CLIP, SAMPLE
from tests.support.server import Server

TEXT_FILES = sorted(file.name for file in DEMO.iterdir() if file.suffix in (".json", ".jinja"))
WAYS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "stray spaces": lambda text: " \n" + text.replace("\n", " \t\n").rstrip() + "\n",
}


def answer(server):
    reply = server.chat(IMAGE_AND_CLIP, logprobs=True, max_tokens=4)
    return reply.usage.prompt_tokens, reply.choices


@pytest.mark.parametrize("way", WAYS)
def test_a_models_text_files(models, demo_server, tmp_path, way):
    folder = models.copy("demo", tmp_path)
    for name in TEXT_FILES:
        (folder / name).write_bytes(WAYS[way]((DEMO / name).read_text()).encode())
    with Server(folder, "--precision", "exact") as server:
        assert answer(server) == answer(demo_server)


@pytest.mark.parametrize("name", TEXT_FILES)
def test_utf16_is_named(models, tmp_path, name):
    folder = models.copy("demo", tmp_path)
    (folder / name).write_text((DEMO / name).read_text(), encoding="utf-16")
    assert f"{name} is in UTF-16" in refusal("serve", "--model", folder, "--port", 0)


def test_a_key_file_in_utf16_is_named(tmp_path):
    (tmp_path / "keys").write_text("secret\r\n", encoding="utf-16")
    flags = ("--model", DEMO, "--port", 0, "--api-key-file", tmp_path / "keys")
    assert "UTF-16" in refusal("serve", *flags)


@pytest.mark.parametrize("way", WAYS)
def test_a_request_body(demo_server, way):
    content = WAYS[way](json.dumps(SAMPLE.to_openai(), indent=2)).encode()
    reply = demo_server.http.post(CHAT, content=content).json()
    assert reply["choices"][0]["message"]["content"] == "three one four one five"
