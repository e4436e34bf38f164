"""Kubernetes' own HPA controller scales the chart's decoder on a running decoder's backlog."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.deploy.chart import render
from tests.deploy.local_pods import DEMO_VALUES, LocalPods
from tests.deploy.metrics_adapter import metrics_adapter

CLIENTS = 4
AT_ONCE = {
    "stabilizationWindowSeconds": 0,
    "policies": [{"type": "Pods", "value": 4, "periodSeconds": 1}],
}
VALUES = {
    **DEMO_VALUES,
    "decoder": {
        "replicas": 1,
        "maxReplicas": 3,
        "targets": {"plexus_decoder_waiting": 0, "plexus_decoder_running": 0},
    },
    "autoscaling": {
        "mode": "external",
        # Up at once, and then held for long enough that a lull cannot hide it.
        "behavior": {"scaleUp": AT_ONCE, "scaleDown": {**AT_ONCE, "stabilizationWindowSeconds": 3}},
    },
}


@contextmanager
def long_prompts(http):
    """Clients that keep sending prompts which no cache holds."""
    done = threading.Event()

    def send():
        while not done.is_set():
            body = {"prompt": [10] * 3000, "max_tokens": 1, "cache_salt": secrets.token_hex()}
            reply = http.post("/v1/completions", json=body)
            assert reply.is_success, reply.text

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(send) for _ in range(CLIENTS)]
        try:
            yield
        finally:
            done.set()
            for client in clients:
                client.result()


def test_replicas_follow_the_backlog(namespace, tmp_path):
    def replicas():
        deployments = namespace.all("deployments")
        return {n.removeprefix("plexus-"): d["spec"]["replicas"] for n, d in deployments.items()}

    def every_scaler_has_figures():
        statuses = [s["status"] for s in namespace.all("horizontalpodautoscalers").values()]
        reasons = [c["reason"] for status in statuses for c in status.get("conditions", [])]
        return reasons.count("ValidMetricFound") == 4

    idle = {"gateway": 2, "media": 1, "encoder": 1, "decoder": 1}
    with LocalPods(render(VALUES), tmp_path) as pods, metrics_adapter(namespace, pods, tmp_path):
        namespace.helm("install", VALUES)
        namespace.wait_until(every_scaler_has_figures)
        assert replicas() == idle

        with long_prompts(pods.api()):
            namespace.wait_until(lambda: replicas() == {**idle, "decoder": 3})
            namespace.wait_until(lambda: len(namespace.pods("decoder")) == 3)

        namespace.wait_until(lambda: replicas() == idle)
        namespace.wait_until(lambda: len(namespace.pods("decoder")) == 1)
