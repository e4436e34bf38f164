"""Kubernetes' external metrics API, answered from live scrapes of the test's own processes."""

import json
import ssl
import threading
from contextlib import contextmanager
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.deploy.certificates import self_signed

GROUP, VERSION = "external.metrics.k8s.io", "v1beta1"
API = f"{GROUP}/{VERSION}"


class _Handler(BaseHTTPRequestHandler):
    timeout = 5  # For a connection that the API server opens and never uses.

    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == f"/apis/{API}":
            listed = {"name": "metrics", "kind": "ExternalMetricValueList", "namespaced": True}
            resources = [{**listed, "verbs": ["get"]}]
            self.reply(
                kind="APIResourceList", apiVersion="v1", groupVersion=API, resources=resources
            )
        elif url.path.startswith(f"/apis/{API}/namespaces/"):
            name = url.path.rpartition("/")[2]
            service = parse_qs(url.query)["labelSelector"][0].removeprefix("service=")
            values = [s[name] for s in self.server.pods.scrape(service).values() if name in s]
            now = datetime.now(timezone.utc).isoformat()
            items = [{"metricName": name, "timestamp": now, "value": str(v)} for v in values]
            self.reply(kind="ExternalMetricValueList", apiVersion=API, items=items)
        else:
            self.send_error(404)

    def reply(self, **fields):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(fields).encode())


@contextmanager
def metrics_adapter(namespace, pods, folder):
    """Serves the metrics of LocalPods, and registers itself with the namespace's API server."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*self_signed(folder, "localhost"))
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.pods = pods
    server.daemon_threads = False  # Closing then waits for scrapes, before the pods are stopped.
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    plane = namespace.plane
    registry, name = "/apis/apiregistration.k8s.io/v1/apiservices", f"{VERSION}.{GROUP}"
    try:
        alias = {"type": "ExternalName", "externalName": "localhost"}
        plane.create(namespace.path("services"), "adapter", spec=alias)
        spec = {
            "group": GROUP,
            "version": VERSION,
            "service": {"namespace": namespace.name, "name": "adapter", "port": server.server_port},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        plane.create(registry, name, spec=spec)
        plane.wait_for_discovery(GROUP, "metrics")
        yield
    finally:
        plane.http.delete(f"{registry}/{name}")
        server.shutdown()
        server.server_close()
