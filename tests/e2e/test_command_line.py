"""`plexus serve` and `plexus chat` as commands."""

import json
import re
import socket

import pytest
import yaml

from tests.support.paths import DEMO, ROOT
from tests.support.plexus import EXACT, chat, flags_by_command, refusal, run
from tests.support.ports import listening_addresses
from tests.support.requests import SAMPLE, SAMPLE_FILE
from tests.support.server import Server
from tools.parity.audio import synthetic_clip
from tools.parity.request import Message, Request


def test_serve_is_healthy_once_it_says_so_and_exits_cleanly_on_sigterm():
    with Server(DEMO) as server:
        assert server.http.get("/health").status_code == 200
        server.process.terminate()
        assert server.process.wait() == 0


def test_serve_listens_on_loopback_alone(demo_server):
    assert listening_addresses(demo_server.port) == {"127.0.0.1"}


def test_a_port_in_use_is_refused_by_number():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = refusal("serve", "--model", DEMO, "--port", port)
    assert str(port) in error
    assert "in use" in error


def test_a_second_server_does_not_share_the_port_of_the_first(demo_server):
    assert "in use" in refusal("serve", "--model", DEMO, "--port", demo_server.port)


def test_serve_substitutes_nothing_for_a_missing_folder(tmp_path):
    missing = tmp_path / "absent"
    assert str(missing) in refusal("serve", "--model", missing, "--port", 0)


def test_serve_substitutes_nothing_for_a_model_that_is_not_cached(tmp_path):
    cache = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
    assert "example/absent" in refusal("serve", "--model", "example/absent", "--port", 0, **cache)


def test_outline_answers_each_line_and_fails_if_one_is_bad():
    days = {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]}
    function = {"name": "plan", "parameters": {"type": "object", "properties": {"days": days}}}
    request = json.dumps({"tools": [{"type": "function", "function": function}]})
    result = run("outline", stdin=f'\ufeff{request}\r\n\r\n{{"tools": 3}}\r\n{request}')
    first, refused, last = map(json.loads, result.stdout.splitlines())
    shown = first["tools"][0]["function"]["parameters"]["properties"]["days"]
    assert shown == {"type": "integer", "description": "At least 1.", "nullable": True}
    assert refused["error"].startswith("tools")
    assert (last, result.returncode) == (first, 1)


def test_chat_sends_the_text_and_then_the_clips_in_order(models, tmp_path):
    noise = synthetic_clip(8000)
    (tmp_path / "noise.wav").write_bytes(noise.wav)
    request = Request.user("Listen.", noise, *SAMPLE.clips(), max_tokens=8)
    clips = ("--audio", tmp_path / "noise.wav", "--audio", SAMPLE_FILE)

    # A random model, since the demo would say the same in any order.
    folder = models.folder("e2b-bf16")
    with Server(folder, *EXACT) as server:
        expected = server.chat_text(request)
    reply = chat(folder, *EXACT, "--max-tokens", 8, *clips, "--prompt", "Listen.")
    assert reply == expected + "\n"


def test_chat_names_a_clip_that_it_cannot_read(tmp_path):
    missing = tmp_path / "absent.wav"
    assert str(missing) in refusal("chat", "--model", DEMO, "--audio", missing)


def test_chat_answers_each_line_of_a_pipe(models):
    reference = models.reference("demo")
    first = reference.greedy_text(Request.user("Hi"))
    turns = (Message("user", ("Hi",)), Message("assistant", (first,)), Message("user", ("Why?",)))
    second = reference.greedy_text(Request(turns))

    assert chat(DEMO, *EXACT, "--max-tokens", 16, stdin="Hi\nWhy?\n") == f"{first}\n{second}\n"


def test_chat_prints_nothing_for_an_empty_pipe():
    assert chat(DEMO, stdin="") == ""


def test_the_version_is_the_charts():
    chart = yaml.safe_load((ROOT / "helm" / "plexus" / "Chart.yaml").read_text())
    assert run("--version").stdout == f"plexus {chart['appVersion']}\n"


def test_every_flag_is_explained_in_its_help_and_in_the_manual():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    flags = {flag: help for each in flags_by_command().values() for flag, help in each.items()}
    assert "--model" in flags
    assert [flag for flag, help in flags.items() if not re.search(r"[a-z]{2} [a-z]", help)] == []
    assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", manual)] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--modle", DEMO], "serve does not take --modle"),
        (["serve", "--model", DEMO, "--Port=0"], "serve does not take --Port "),
        (["srve", "--model", DEMO], "no command srve"),
        (["serve", "--model", DEMO, "--precision", "high"], "exact,fast"),
    ],
)
def test_a_mistyped_word_is_named(arguments, cause):
    assert cause in refusal(*arguments)
