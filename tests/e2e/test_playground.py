"""The page at /, in headless Chromium."""

import base64
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.paths import DEMO, unavailable
from tests.support.plexus import TIMEOUT
from tests.support.reciter import make_reciter
from tests.support.requests import SAMPLE_FILE
from tests.support.server import Server

SAID = "three one four one five"
MARKUP = "<img src=x>"
DROP = """([name, data]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""

expect.set_options(timeout=1000 * TIMEOUT)


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if program is None:
        unavailable("Chromium is not installed")
    microphone = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={SAMPLE_FILE}%noloop",
    ]
    # The browser's own services then reach nothing.
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=[*microphone, offline, "--no-proxy-server"]
        )


@contextmanager
def visit(browser, server, **options):
    urls, errors = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * TIMEOUT)
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        yield page
    assert errors == []
    assert [
        url for url in urls if not url.removeprefix("blob:").startswith((server.url, "data:"))
    ] == []


def drop(page, name, data):
    page.evaluate(DROP, [name, base64.b64encode(data).decode()])


def test_speech_from_the_microphone_is_answered(browser, demo_server):
    with visit(browser, demo_server) as page:
        page.click("#record")
        page.wait_for_function("() => parseInt(document.getElementById('clock').textContent) >= 3")
        page.click("#record")
        expect(page.locator(".legend li")).to_contain_text(
            ["media", "encoder", "prefill", "decode"]
        )
        assert page.inner_text(".assistant > p") == SAID


def test_a_reply_streams_in_as_text_and_can_be_stopped(browser, models, tmp_path):
    model = make_reciter(models, tmp_path, MARKUP.encode(), endless=True)
    with Server(model, "--threads", 1) as server, visit(browser, server) as page:
        page.fill("#text", "<b>Hi</b>")
        page.keyboard.press("Enter")
        expect(page.locator(".assistant.busy")).to_contain_text(MARKUP * 2)
        page.click("#stop")
        expect(page.locator(".assistant .note")).to_have_text("Stopped")
        server.wait_for('plexus_decoder_requests_total{outcome="cancelled"}')
        assert page.inner_text(".user") == "<b>Hi</b>"
        assert page.locator("#log img, #log b").count() == 0


def test_on_a_phone_with_a_key_a_bad_file_comes_back_and_a_good_one_is_answered(browser):
    phone = {"viewport": {"width": 360, "height": 640}, "is_mobile": True}
    with Server(DEMO, "--api-key", "secret") as server, visit(browser, server, **phone) as page:
        page.fill("#key", "secret")
        page.keyboard.press("Enter")
        expect(page.locator("#model")).to_have_text("gemma4-digits")
        drop(page, "notes " * 30, b"Prose, and no recording.")
        page.click("#send")
        expect(page.locator("#notice")).to_contain_text("not audio")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.click("#attachments button")
        drop(page, "sample.wav", SAMPLE_FILE.read_bytes())
        page.click("#send")
        expect(page.locator(".assistant > p")).to_have_text(SAID)
