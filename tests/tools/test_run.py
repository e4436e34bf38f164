"""tools/run against a mock Hub, on which the demo's files stand for the default model."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.mock_hub import TOKEN, MockHub
from tests.support.paths import DEMO, ROOT
from tests.support.plexus import TIMEOUT
from tests.support.ports import free_ports
from tests.support.requests import SAMPLE
from tests.support.server import Server

RUN = ROOT / "tools" / "run"
DEFAULT = "google/gemma-4-E2B-it"


@pytest.fixture
def hub():
    hub = MockHub(DEFAULT)
    hub.publish({file.name: file.read_bytes() for file in DEMO.iterdir()})
    yield hub
    hub.close()


@pytest.fixture
def environment(hub, tmp_path):
    kept = {name: os.environ[name] for name in ("HOME", "PATH") if name in os.environ}
    return {**kept, "HF_HOME": str(tmp_path), "HF_ENDPOINT": hub.url}


def serve(environment, *flags):
    return Server.started_by([RUN, "--port", 0, *flags], environment)


def finish(environment, *flags):
    return subprocess.run(
        [RUN, *flags], env=environment, capture_output=True, text=True, timeout=TIMEOUT
    )


def name(server):
    (model,) = server.openai.models.list()
    return model.id


def logprobs(server):
    """These tell one quantisation from another."""
    reply = server.chat(SAMPLE, logprobs=True, top_logprobs=5)
    return reply.choices[0].logprobs


@pytest.fixture(scope="module")
def by_quantisation():
    found = {}
    for quantisation in ("none", "q8", "q4"):
        with Server(DEMO, "--quantize", quantisation) as server:
            found[quantisation] = logprobs(server)
    assert found["none"] != found["q8"] != found["q4"]
    return found


@pytest.mark.parametrize(("flags", "expected"), [((), "q8"), (("--quantize", "q4"), "q4")])
def test_the_default_model_is_in_8_bits_unless_told(environment, by_quantisation, flags, expected):
    with serve(environment, *flags) as server:
        assert name(server) == DEFAULT
        assert logprobs(server) == by_quantisation[expected]
    assert "demo" not in server.log


def test_a_second_run_needs_no_install_no_build_and_no_hub(hub, environment):
    hub.gated = True
    with serve({**environment, "HF_TOKEN": TOKEN}):
        hub.close()
    with serve(environment) as server:
        assert name(server) == DEFAULT
    assert "ninja: no work to do" in server.log
    assert "Installing" not in server.log


@pytest.mark.parametrize(
    "flags", [("--model", DEMO), (f"--model={DEMO}",)], ids=["apart", "joined"]
)
def test_a_chosen_model_is_served_as_it_is(hub, environment, by_quantisation, flags):
    with serve(environment, *flags) as server:
        assert logprobs(server) == by_quantisation["none"]
    assert not hub.requests


def test_nothing_is_substituted_for_a_chosen_model(hub, environment):
    hub.gated = True
    result = finish(environment, "--port", "0", "--model", DEFAULT)

    assert result.returncode == 1
    assert "gated" in result.stderr
    assert "demo" not in result.stderr


def test_help_downloads_nothing(hub, environment):
    result = finish(environment, "--help")

    assert result.returncode == 0
    assert "--quantize" in result.stdout
    assert not hub.requests


@pytest.mark.parametrize("cause", ["gated", "503", "HF_HUB_OFFLINE", "connect"])
def test_the_demo_is_served_with_the_reason_and_its_limits(hub, environment, cause):
    hub.gated = cause == "gated"
    hub.outage = 503 if cause == "503" else None
    environment["HF_HUB_OFFLINE"] = str(int(cause == "HF_HUB_OFFLINE"))
    if cause == "connect":
        hub.close()

    with serve(environment) as server:
        assert name(server) == DEMO.name
        assert server.streamed_text(SAMPLE) == "three one four one five"
    reason, _, notice = server.log.partition("cannot be had")
    assert cause in reason
    assert "digits" in notice
    assert "cannot chat" in notice


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("spelling", ["--port {} --threads 1", "--port={} --threads 1"])
def test_the_suggested_command_works(hub, environment, tmp_path, spelling):
    hub.gated = True
    with serve(environment, *spelling.format(free_ports(1)).split()) as server:
        suggested = "\n".join(line for line in server.log.splitlines() if line.startswith("  "))
        reply = subprocess.check_output(
            ["sh", "-c", suggested], env=environment, cwd=tmp_path, timeout=TIMEOUT
        )
    assert json.loads(reply)["text"] == "three one four one five"
