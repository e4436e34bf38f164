"""Which replica gets a request."""

import subprocess
from contextlib import ExitStack

import pytest

from tests.support.cluster import Load, replicas, wait_for_replicas
from tests.support.paths import DEMO
from tests.support.replies import CHAT, ENDLESS, answer, body
from tests.support.requests import ONE_CLIP, PROSE, SHORT_TEXT
from tests.support.server import wait_until
from tools.parity.request import Request


def with_own_hosts(hosts):
    """A command under which the file `hosts` is the only source of names."""
    (hosts.parent / "nsswitch.conf").write_text("hosts: files\n")
    script = 'mount --bind "$0" /etc/hosts && mount --bind "${0%/*}/nsswitch.conf" '
    script += '/etc/nsswitch.conf && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, hosts]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system gives no mount namespace in which to change the hosts file")
    return prefix


def test_replicas_that_come_and_go_under_one_name_are_followed(cluster, tmp_path):
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.2 decoders.test\n")
    first = cluster.start("decoder", DEMO, host="127.0.0.2")
    name = f"decoders.test:{first.port}"
    gateway = cluster.gateway([], "--decoder", name, prefix=with_own_hosts(hosts))
    with Load([lambda: gateway.chat(SHORT_TEXT)] * 2) as load:
        second = cluster.start("decoder", DEMO, host="127.0.0.3", port=first.port)
        hosts.write_text("127.0.0.2 decoders.test\n127.0.0.3 decoders.test\n")
        wait_until(lambda: second.ended() > 10, "the new one gets nothing")

        hosts.write_text("127.0.0.3 decoders.test\n")
        wait_for_replicas(gateway, "decoder", 1, "draining")
        load.wait_for_a_round()
        served = first.metric("prompt_tokens_total")
        load.wait_for_a_round()
        assert first.metric("prompt_tokens_total") == served


def test_a_prompt_or_clip_returns_to_the_replica_that_has_it(cluster, model):
    stages = cluster.start_stages(model, copies=2)
    gateway = cluster.gateway(stages)
    for number in range(3):
        request = Request.user(f"{number}. {PROSE}", max_tokens=1)
        usages = [gateway.chat(request).usage for _ in range(4)]
        assert all(usage.prompt_tokens_details.cached_tokens > 0 for usage in usages[1:])
    for _ in range(4):
        gateway.chat(ONE_CLIP)
    assert sorted(each.metric("cache_hits_total") for each in stages[2:4]) == [0, 3]


def test_requests_fill_every_decoder_before_one_gets_429(cluster, model):
    limits = ("--max-running", 1, "--max-waiting", 0)
    decoders = [cluster.start("decoder", model, *limits) for _ in range(2)]
    gateway = cluster.gateway(decoders)
    with ExitStack() as streams:
        for _ in decoders:
            connection = gateway.open_request(CHAT, {**ENDLESS, "stream": True})
            streams.callback(connection.close)
            assert streams.enter_context(connection.getresponse()).status == 200
        assert gateway.http.post(CHAT, json=SHORT_TEXT.to_openai()).status_code == 429


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(("--precision", "exact"), "fingerprint"), (("--max-context", 64), "context length")],
)
def test_an_odd_decoder_is_left_out_and_reported(cluster, flags, cause):
    usual, odd = cluster.start("decoder", DEMO), cluster.start("decoder", DEMO, *flags)
    gateway = cluster.gateway([usual, odd])
    for _ in range(6):
        answer(gateway, body(SHORT_TEXT, 2))
    assert (usual.ended(), odd.ended()) == (6, 0)
    wait_until(lambda: replicas(gateway, "decoder", "other_model") == 1, "not counted")
    report = next(line for line in gateway.log.splitlines() if "left out" in line)
    assert odd.address in report and cause in report
