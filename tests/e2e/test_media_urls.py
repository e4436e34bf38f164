"""Media by URL, from two mock sites of the test's own on loopback."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest

from tests.support.paths import DEMO
from tests.support.requests import SAMPLE_FILE
from tests.support.server import Server


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        _, kind, target = (self.path + "/").split("/", 2)
        target = self.path if kind == "loop" else target[:-1]
        self.send_response({"to": 302, "loop": 302, "absent": 404}.get(kind, 200))
        if kind in ("to", "loop"):
            self.send_header("Location", target)
        self.end_headers()
        with suppress(ConnectionError):
            if kind == "clip":
                self.wfile.write(SAMPLE_FILE.read_bytes())
            while kind == "endless":
                self.wfile.write(bytes(65536))
            if kind == "stall":
                self.rfile.read()

    def log_message(self, *_):
        pass


@contextmanager
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.seen, mock.host = [], f"127.0.0.1:{mock.server_port}"
        mock.url = f"http://{mock.host}"
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture(scope="module")
def allowed():
    with site() as mock:
        yield mock


@pytest.fixture
def forbidden():
    with site() as mock:
        yield mock
    assert mock.seen == []


@pytest.fixture(scope="module")
def server(allowed):
    flags = ("--allow-media-hosts", allowed.host, "--max-body", "1MB", "--fetch-timeout", 3)
    with Server(DEMO, *flags) as server:
        yield server


def hear(server, url):
    content = [{"type": "audio_url", "audio_url": {"url": url}}]
    reply = server.openai.chat.completions.create(
        model="gpt-4o", messages=[{"role": "user", "content": content}], temperature=0
    )
    return reply.choices[0].message.content


def assert_refused(server, url, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as refused:
        hear(server, url)
    assert refused.value.param == "messages[0].content[0].audio_url.url"


def test_nothing_is_fetched_by_default(demo_server, forbidden):
    assert_refused(demo_server, f"{forbidden.url}/clip", "--allow-media-hosts")


@pytest.mark.parametrize("path", ["/clip", "/to//clip"])
def test_an_allowed_site_is_fetched(server, allowed, path):
    assert hear(server, allowed.url + path) == "three one four one five"


def test_another_site_is_not_reached_even_by_a_redirect(server, allowed, forbidden):
    for url in (
        forbidden.url,
        f"{allowed.url}/to/{forbidden.url}",
        f"http://{allowed.host}@{forbidden.host}",
    ):
        assert_refused(server, f"{url}/clip", "not among")


def test_a_wildcard_does_not_reach_a_private_address(forbidden):
    with Server(DEMO, "--allow-media-hosts", "*") as server:
        assert_refused(server, f"{forbidden.url}/clip", "private address")


def test_a_local_file_is_not_read(server, allowed, tmp_path):
    path = tmp_path / "clip.wav"
    path.write_bytes(SAMPLE_FILE.read_bytes())
    assert_refused(server, path.as_uri(), "only http")
    assert_refused(server, f"{allowed.url}/to/{path.as_uri()}", "only http")
    assert_refused(server, str(path), "base64|not audio")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("endless", "larger"), ("stall", "[Tt]ime"), ("loop", "redirects"), ("absent", "404")],
)
def test_size_time_and_redirects_are_capped(server, allowed, path, cause):
    assert_refused(server, f"{allowed.url}/{path}", cause)
