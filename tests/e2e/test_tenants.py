"""One client cannot read, starve or lock out another."""

import json
import resource
import socket
from contextlib import ExitStack, closing

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.paths import DEMO, IS_SANITIZED
from tests.support.plexus import TIMEOUT
from tests.support.ports import free_ports
from tests.support.replies import CHAT, ENDLESS, SAMPLED, answer, body
from tests.support.requests import LONG_TEXT, PROSE, SAMPLE, SAMPLE_FILE, SHORT_TEXT
from tests.support.schemas import SCHEMAS, response_format
from tests.support.server import Server, parse_metrics, wait_until
from tests.support.services import code_of
from tools.parity.request import Request

ANN, BOB = ({"Authorization": f"Bearer {key}"} for key in ("key-of-ann", "key-of-bob"))
METHODS = ["Chat/Complete", "Media/Extract", "Encoder/Encode", "Decoder/Generate"]


@pytest.fixture(scope="module")
def ports():
    """Four for gRPC, and one for metrics."""
    return free_ports(5)


@pytest.fixture(scope="module")
def keyed(ports, tmp_path_factory):
    keys = tmp_path_factory.mktemp("keys") / "keys"
    keys.write_text("key-of-ann  # name: Ann's laptop\nkey-of-bob # just a note\nkey=with:marks\n")
    flags = ("--grpc-port", ports, "--metrics-port", ports + 4, "--log-format", "json")
    with Server(DEMO, "--api-key-file", keys, *flags) as server:
        yield server


def usage(server, headers, request, **fields):
    response = server.http.post(CHAT, json={**request.to_openai(), **fields}, headers=headers)
    assert response.status_code == 200, response.text
    return response.json()["usage"]


def send(server, key, asked):
    """A connection whose reply nobody reads."""
    content = json.dumps(asked).encode()
    connection = socket.create_connection(("127.0.0.1", server.port), TIMEOUT)
    head = f"POST {CHAT} HTTP/1.1\r\nAuthorization: Bearer {key}\r\nContent-Length: {len(content)}"
    connection.sendall(head.encode() + b"\r\n\r\n" + content)
    return closing(connection)


def test_no_cache_is_shared_between_keys(keyed):
    def cached(headers, **fields):
        details = usage(keyed, headers, LONG_TEXT, **fields)["prompt_tokens_details"]
        return details["cached_tokens"] > 0

    assert [cached(ANN), cached(BOB), cached(ANN), cached(ANN, cache_salt="a")] == [0, 0, 1, 0]

    def gains(metric, headers, request, **fields):
        before = keyed.metrics()[metric]
        usage(keyed, headers, request, **fields)
        return keyed.metrics()[metric] > before

    hits = "plexus_encoder_cache_hits_total"
    assert [gains(hits, who, SAMPLE) for who in (ANN, BOB, ANN)] == [False, False, True]
    masks = "plexus_decoder_mask_cache_bytes"
    schema = {"response_format": response_format(SCHEMAS["Address"])}
    assert [gains(masks, who, SHORT_TEXT, **schema) for who in (ANN, BOB, ANN)] == [1, 1, 0]


@pytest.mark.parametrize("index", range(4), ids=METHODS)
def test_every_grpc_port_needs_a_key_and_buffers_nothing_without(keyed, ports, index):
    port, method = ports + index, f"/plexus.v1.{METHODS[index]}"
    before, large = keyed.memory("VmHWM"), bytes(200 << 20)
    assert code_of(port, method, large) == grpc.StatusCode.UNAUTHENTICATED
    assert code_of(port, "/grpc.health.v1.Health/Check", large) == grpc.StatusCode.OK
    assert IS_SANITIZED or keyed.memory("VmHWM") - before < 50_000
    assert code_of(port, method, authorization="Bearer guess") == grpc.StatusCode.UNAUTHENTICATED
    assert code_of(port, method, authorization="Bearer key=with:marks") in (
        grpc.StatusCode.INVALID_ARGUMENT,
        grpc.StatusCode.FAILED_PRECONDITION,
    )
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        health, asked = health_pb2_grpc.HealthStub(channel), health_pb2.HealthCheckRequest()
        replies = [health.Check(asked, TIMEOUT), next(health.Watch(asked, TIMEOUT))]
    assert [reply.status for reply in replies] == [health_pb2.HealthCheckResponse.SERVING] * 2


def test_a_client_without_a_key_takes_nothing_that_others_need(keyed):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as held:

        def connect():
            return held.enter_context(socket.create_connection(("127.0.0.1", keyed.port), TIMEOUT))

        large = connect()
        large.sendall(f"POST /health HTTP/1.1\r\nContent-Length: {60 << 20}\r\n\r\n".encode())
        assert large.recv(12) == b"HTTP/1.1 413"
        idle = [connect() for _ in range(min(4800, hard - 200))]
        assert idle[0].recv(1) == b""
        with httpx.Client(base_url=keyed.url, trust_env=False, timeout=TIMEOUT) as fresh:
            assert fresh.get("/health").status_code == 200
            assert fresh.post(CHAT, json=SHORT_TEXT.to_openai(), headers=BOB).status_code == 200


def test_usage_is_told_by_name_and_only_to_the_operator(keyed, ports):
    def counted():
        scrape = httpx.get(f"http://127.0.0.1:{ports + 4}/metrics", trust_env=False).text
        assert "key-of" not in scrape and "just a note" not in scrape
        names = ['tokens_total{key="%s",kind="completion"}', 'audio_seconds_total{key="%s"}']
        return [parse_metrics(scrape).get("plexus_usage_" + n % "Ann's laptop", 0) for n in names]

    def logged():
        return [json.loads(line) for line in keyed.log.splitlines() if '"heard"' in line]

    before = counted()
    headers = {**ANN, "X-Request-Id": "heard"}
    upload = {"files": {"file": SAMPLE_FILE.read_bytes()}, "headers": headers}
    keyed.http.post("/v1/audio/transcriptions", **upload).raise_for_status()
    tokens = usage(keyed, headers, SAMPLE)["completion_tokens"]
    wait_until(lambda: sum(line["stage"] == "gateway" for line in logged()) == 2, logged)

    seconds = len(SAMPLE.clips()[0].samples()) / 16000
    expected = [("Ann's laptop", tokens, pytest.approx(seconds, abs=0.01))] * 2
    lines = [line for line in logged() if line["stage"] == "gateway"]
    assert [(x["key"], x["completion_tokens"], x["audio_seconds"]) for x in lines] == expected
    assert counted() == pytest.approx([before[0] + 2 * tokens, before[1] + 2 * seconds], abs=0.02)
    assert "plexus_usage" not in keyed.http.get("/metrics").text
    assert "key-of" not in keyed.log


@pytest.fixture(scope="module")
def busy(models, tmp_path_factory):
    folder = models.with_long_context(tmp_path_factory.mktemp("long"))
    with Server(folder, "--api-key", "light,heavy", "--max-waiting", 40) as server:
        server.http.headers["Authorization"] = "Bearer light"
        yield server


def in_decoder(server):
    metrics = server.metrics()
    return metrics["plexus_decoder_running"] + metrics["plexus_decoder_waiting"]


FLOODS = {
    "choices": [{**ENDLESS, "n": 32}] * 2,
    "prompts": [Request.user(f"{i} {PROSE * 300}").to_openai() for i in range(8)],
}


@pytest.mark.parametrize("key", ["heavy", "light"], ids=["another key", "the same key"])
@pytest.mark.parametrize("flood", FLOODS)
def test_a_small_request_is_answered_beside_a_flood_and_no_bit_changes(busy, flood, key):
    small = body(SHORT_TEXT, 8, **SAMPLED)
    alone = answer(busy, small)
    count = sum(each.get("n", 1) for each in FLOODS[flood])
    with ExitStack() as held:
        for each in FLOODS[flood]:
            held.enter_context(send(busy, key, each))
        wait_until(lambda: in_decoder(busy) == count, "the flood has not all arrived")
        assert answer(busy, small) == alone
        assert in_decoder(busy) >= count
    busy.wait_until_idle()


def test_a_full_queue_refuses_the_heaviest_tenant(busy):
    with ExitStack() as held:
        for _ in range(72):
            held.enter_context(send(busy, "heavy", ENDLESS))
        wait_until(lambda: in_decoder(busy) == 72, "the queue is not full")
        refused = busy.http.post(CHAT, json=ENDLESS, headers={"Authorization": "Bearer heavy"})
        assert refused.status_code == 429
        assert usage(busy, {}, SHORT_TEXT)["completion_tokens"] > 0
    busy.wait_until_idle()
