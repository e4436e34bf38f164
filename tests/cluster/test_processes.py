"""Four processes behave as one, and can be configured, watched and secured."""

import json
import os
import socket
import subprocess
from contextlib import closing

import pytest

from tests.support.cluster import STAGES, Process, replicas, wait_for_replicas
from tests.support.paths import DEMO, ROOT
from tests.support.plexus import refusal, run
from tests.support.replies import (
    CHAT,
    ENDLESS,
    answer,
    huge_picture,
    large_image,
    mixed_bodies,
)
from tests.support.requests import SAMPLE, SAMPLE_FILE, SHORT_TEXT
from tests.support.server import Server, wait_until
from tools.parity.checkpoint import edit_tensors
from tools.parity.request import Request

SAID = "three one four one five"


@pytest.mark.parametrize("name", ["e2b-bf16", "3n"])
def test_replies_equal_those_of_one_process(cluster, models, name):
    gateway = cluster.gateway(cluster.start_stages(models.folder(name)))
    with Server(models.folder(name)) as alone:
        for body in mixed_bodies(24):
            assert answer(gateway, body) == answer(alone, body)


def test_a_disconnect_reaches_each_process(cluster, model):
    stages = cluster.start_stages(model)
    gateway = cluster.gateway(stages)
    for stage, body in zip(stages, (huge_picture(), large_image(0), ENDLESS)):
        with closing(gateway.open_request(CHAT, body)):
            wait_until(lambda stage=stage: stage.metric("running"), stage.stage)
        wait_until(lambda stage=stage: stage.ended("cancelled") == 1, stage.stage)
        wait_until(lambda stage=stage: stage.metric("running") == 0, stage.stage)


@pytest.mark.parametrize(
    ("stage", "used", "unused"),
    [("encoder", "audio_tower", "language_model"), ("decoder", "language_model", "audio_tower")],
)
def test_a_stage_needs_only_its_own_weights(cluster, models, tmp_path, stage, used, unused):
    def without(part):
        folder = models.copy("demo", tmp_path / part)
        with edit_tensors(folder) as tensors:
            del tensors[next(n for n in tensors if f"{part}.layers.0" in n and "weight" in n)]
        return folder

    assert cluster.start(stage, without(unused)).get("/ready").status_code == 200
    assert used in refusal(stage, "--model", without(used), "--port", 0)


def test_one_id_runs_through_all_logs_and_no_text_does(cluster):
    stages = cluster.start_stages(DEMO)
    gateway = cluster.gateway(stages)
    secret = Request.user("swordfish", *SAMPLE.clips()).to_openai()
    reply = gateway.http.post(CHAT, json=secret, headers={"X-Request-Id": "trace-1"})
    assert reply.headers["X-Request-Id"] == "trace-1"
    for bad in ({"model": "swordfish"}, {"messages": [{"role": "swordfish"}]}):
        refused = gateway.http.post(CHAT, json=secret | bad, headers={"X-Request-Id": 'a" b'})
        assert "swordfish" in refused.text
        assert refused.headers["X-Request-Id"].startswith("req-")

    def logs():
        return gateway.log + "".join(line for stage in stages for line in stage.lines)

    wait_until(lambda: logs().count("Request ended") == 6, logs)
    lines = [json.loads(line) for line in logs().splitlines()]
    traced = [line["service"] for line in lines if line.get("request_id") == "trace-1"]
    assert sorted(traced) == sorted(["gateway", *STAGES])
    assert "swordfish" not in logs() and "three" not in logs()


def test_a_gateway_waits_for_its_decoder(cluster):
    first = cluster.start("decoder", DEMO)
    first.kill()
    gateway = Process("gateway", "--decoder", first.address)
    cluster.callback(gateway.kill)
    gateway.wait_for_port()
    assert [gateway.get(path).status_code for path in ("/ready", "/live")] == [503, 200]
    cluster.start("decoder", DEMO, port=first.port)
    wait_until(lambda: gateway.get("/ready").status_code == 200, gateway.log)


def test_a_gateway_for_text_names_the_flags_that_media_needs(cluster):
    gateway = cluster.gateway([cluster.start("decoder", DEMO)])
    assert gateway.chat(SHORT_TEXT).usage.completion_tokens > 0
    refused = gateway.http.post(CHAT, json=SAMPLE.to_openai())
    assert (refused.status_code, "--media and --encoder" in refused.text) == (400, True)


def test_flags_come_from_the_environment_unless_given(cluster):
    decoder = cluster.start("decoder", DEMO, PLEXUS_MAX_CONTEXT=" 64\n", PLEXUS_THREADS="many")
    refused = cluster.gateway([decoder]).http.post(CHAT, json=Request.user("a b " * 99).to_openai())
    assert "the context holds 64" in refused.text


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        (["decoder"], {"PLEXUS_MODEL": str(DEMO), "PLEXUS_PORT": "tcp://a:1"}, "PLEXUS_PORT"),
        (["serve", "--model", DEMO, "--port", 0], {"PLEXUS_API_KEY": ""}, "key is empty"),
        (["serve", "--model", DEMO, "--port", 0], {"PLEXUS_API_KEY_FILE": ""}, "file is empty"),
        (["gateway", "--port", 0, "--decoder", "http://a:1"], {}, "is not host:port"),
        (["gateway", "--port", 0, "--decoder", "a"], {}, "is not host:port"),
        (["gateway", "--port", 0, "--decoder", "a:1", "--media", "a:2"], {}, "--encoder"),
        (["media", "--model", DEMO, "--tls-cert", SAMPLE_FILE], {}, "no CERTIFICATE"),
        (["media", "--model", DEMO, "--tls-key", SAMPLE_FILE], {}, "--tls-cert is missing"),
    ],
)
def test_a_bad_setting_gets_one_line(arguments, environment, cause):
    assert cause in refusal(*arguments, **environment)


def test_an_argument_overrides_the_environment():
    assert run("inspect", DEMO, PLEXUS_MODEL="absent").returncode == 0


def test_keys_may_have_spaces_between_them_and_a_refusal_has_its_id():
    with Server(DEMO, PLEXUS_API_KEY="one, two") as server:
        assert server.http.get("/v1/models", headers={"Authorization": "Bearer two"}).is_success
        refused = server.http.get("/v1/models", headers={"X-Request-Id": "trace-2"})
    assert (refused.status_code, refused.headers["X-Request-Id"]) == (401, "trace-2")


def test_a_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("decoder", "--model", DEMO, "--port", taken.getsockname()[1])


def test_threads_follow_the_cores_that_may_be_used():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        lines = run("decoder", "--help").stdout.splitlines()
    finally:
        os.sched_setaffinity(0, allowed)
    assert "[1]" in next(line for line in lines if "--threads" in line)


def tls_flags(folder, name):
    """A certificate for `name` that is its own authority."""
    folder.mkdir()
    key, certificate = folder / "key.pem", folder / "cert.pem"
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    files = ["-addext", f"subjectAltName=DNS:{name}", "-keyout", key, "-out", certificate]
    openssl = ROOT / ".toolchain" / "build" / "bin" / "openssl"
    subprocess.run([openssl, *request.split(), *files], check=True, capture_output=True)
    return ["--tls-cert", certificate, "--tls-key", key, "--tls-ca", certificate]


def test_mutual_tls_admits_only_those_with_a_certificate(cluster, tmp_path):
    ours, theirs = tls_flags(tmp_path / "ours", "plexus"), tls_flags(tmp_path / "theirs", "plexus")
    stages = cluster.start_stages(DEMO, *ours)
    stranger = cluster.start("decoder", DEMO, *theirs[:4], *ours[4:])
    gateway = cluster.gateway([*stages, stranger], *ours, "--tls-name", "plexus")
    assert gateway.transcribe(SAMPLE_FILE).text == SAID
    wait_for_replicas(gateway, "decoder", 1, "down")
    assert replicas(gateway, "decoder") == 1

    for flags in ([], [*theirs[:4], *ours[4:], "--tls-name", "plexus"], [*ours, "--tls-name", "b"]):
        outsider = Process("gateway", "--decoder", stages[-1].address, *flags)
        cluster.callback(outsider.kill)
        wait_until(lambda log=outsider.lines: any('"state":"down"' in x for x in log), flags)
        assert outsider.wait_for_port().get("/ready").status_code == 503


def test_a_key_of_another_certificate_is_refused(tmp_path):
    ours, theirs = tls_flags(tmp_path / "ours", "plexus"), tls_flags(tmp_path / "theirs", "plexus")
    key = ours.index("--tls-key") + 1
    ours[key] = theirs[key]
    result = run("media", "--model", DEMO, *ours)
    assert result.returncode != 0
    assert "is not the key of the certificate" in result.stderr
