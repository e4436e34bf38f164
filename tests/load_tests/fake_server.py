"""A server with just enough of the OpenAI API to be timed. It writes down each prompt."""

import argparse
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

parser = argparse.ArgumentParser()
parser.add_argument("name")
parser.add_argument("journal")
parser.add_argument("--port", type=int)
parser.add_argument("--extra-prompt-tokens", type=int, default=0)
parser.add_argument("--most-tokens", type=int, default=1000)
parser.add_argument("--status", type=int, default=200)
options = parser.parse_args()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": options.name}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with open(options.journal, "a") as journal:
            print(json.dumps([body["model"], body["prompt"]]), file=journal)
        usage = {
            "prompt_tokens": 1 + len(body["prompt"].split()) + options.extra_prompt_tokens,
            "completion_tokens": min(body["max_tokens"], options.most_tokens),
        }
        self.reply(options.status, {"usage": usage})

    def reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


ThreadingHTTPServer.request_queue_size = 16
ThreadingHTTPServer(("127.0.0.1", options.port), Handler).serve_forever()
