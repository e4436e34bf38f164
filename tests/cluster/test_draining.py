"""SIGTERM in the middle of a stream."""

import json
from contextlib import closing

import pytest

from tests.support.cluster import retries
from tests.support.replies import CHAT, ENDLESS, answer, body, choices_of, events_of, summary
from tests.support.requests import SHORT_TEXT
from tests.support.server import Server, wait_until

LONG = body(SHORT_TEXT, 1500, stream=True)


@pytest.fixture(params=["serve", "gateway"])
def start(request, cluster, model):
    """Starts a server of either kind with some flags."""
    if request.param == "serve":
        return lambda *flags: cluster.enter_context(Server(model, *flags))
    return lambda *flags: cluster.gateway([cluster.start("decoder", model)], *flags)


def test_a_server_turns_unhealthy_and_finishes_its_streams(start):
    server = start("--drain-seconds", 100)
    expected = answer(server, LONG)
    with closing(server.open_request(CHAT, {**ENDLESS, "stream": True})) as keeper:
        kept = keeper.getresponse()
        with closing(server.open_request(CHAT, LONG)) as connection:
            response = connection.getresponse()
            server.process.terminate()
            wait_until(lambda: server.http.get("/v1/models").status_code == 503, "not refusing")
            assert server.http.get("/health").status_code == 503
            assert summary(choices_of(response.read())) == expected
        assert server.process.poll() is None
        kept.close()
    wait_until(lambda: server.process.poll() == 0, "still running")


def test_requests_are_taken_during_the_delay(start):
    server = start("--drain-delay", 100)
    server.process.terminate()
    wait_until(lambda: server.http.get("/health").status_code == 503, "still healthy")
    assert server.chat(SHORT_TEXT).usage.completion_tokens > 0


def test_a_stream_that_outlasts_the_drain_ends_in_an_error(start):
    server = start("--drain-seconds", 0.1)
    with closing(server.open_request(CHAT, {**ENDLESS, "stream": True})) as connection:
        response = connection.getresponse()
        server.process.terminate()
        last = json.loads(events_of(response.read())[-1])
    assert "shutting down" in last["error"]["message"]
    wait_until(lambda: server.process.poll() == 0, "still running")


def test_a_decoder_turns_unready_and_finishes_its_streams(cluster, model):
    decoder = cluster.start("decoder", model, "--drain-seconds", 100)
    gateway = cluster.gateway([decoder])
    with closing(gateway.open_request(CHAT, LONG)) as connection:
        response = connection.getresponse()
        decoder.process.terminate()
        wait_until(lambda: decoder.get("/ready").status_code == 503, "still ready")
        assert summary(choices_of(response.read()))[2] == "length"
    wait_until(lambda: decoder.process.poll() == 0, "still running")
    assert retries(gateway, "decoder") == 0
