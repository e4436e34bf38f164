"""Puts mistral.rs, which is only a library, behind the routes that the benchmark calls.

Runs on the Python of the mistral environment, so it imports nothing from the benchmark.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

MODEL = "default"


class Engine:
    def __init__(
        self, checkpoint: Path, weights: Path, projector: Path | None, threads: int
    ) -> None:
        # Its thread pools read these once, so they are set before it loads.
        os.environ["RAYON_NUM_THREADS"] = os.environ["CANDLE_NUM_THREADS"] = str(threads)
        self._library = importlib.import_module("mistralrs")
        files = self._library.Which.GGUF(
            quantized_model_id=str(weights.parent),
            quantized_filename=weights.name,
            tok_model_id=str(checkpoint),
            mmproj_filename=projector.name if projector else None,
        )
        self._runner = self._library.Runner(files, prefix_cache_n=0, token_source="none")

    def complete(self, body: dict[str, Any]) -> dict[str, object]:
        reply = self._runner.send_completion_request(self._library.CompletionRequest(**body))
        counts = ("prompt_tokens", "completion_tokens")
        return {"usage": {name: getattr(reply.usage, name) for name in counts}}


class Server(HTTPServer):
    """Takes one request at a time, as the library does."""

    engine: Engine


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self._reply(HTTPStatus.OK, {"data": [{"id": MODEL}]})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            reply = self.server.engine.complete(body)
        except (TypeError, ValueError) as error:
            self._reply(HTTPStatus.INTERNAL_SERVER_ERROR, {"error": str(error)})
        else:
            self._reply(HTTPStatus.OK, reply)

    def _reply(self, status: HTTPStatus, content: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="the folder with the model's settings")
    parser.add_argument("weights", type=Path, help="its GGUF file")
    parser.add_argument("--mmproj", type=Path, help="its projector, in the same folder")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--port", type=int, required=True)
    options = parser.parse_args()
    engine = Engine(options.checkpoint, options.weights, options.mmproj, options.threads)
    with Server(("127.0.0.1", options.port), Handler) as server:
        server.engine = engine
        server.serve_forever()


if __name__ == "__main__":
    main()
