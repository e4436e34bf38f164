"""A server with just enough of the OpenAI API to be timed. It writes down each prompt."""

import argparse
import json
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

parser = argparse.ArgumentParser()
parser.add_argument("name")
parser.add_argument("journal")
parser.add_argument("--port", type=int)
parser.add_argument("--extra-prompt-tokens", type=int, default=0)
parser.add_argument("--most-tokens", type=int, default=1000)
parser.add_argument("--status", type=int, default=200)
parser.add_argument("--cache-after", type=int, default=1, help="sendings of a prompt that miss")
parser.add_argument("--request-seconds", type=float, default=0)
parser.add_argument("--token-seconds", type=float, default=0)
options = parser.parse_args()
seen = Counter()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": options.name}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with open(options.journal, "a") as journal:
            print(json.dumps([body["model"], body["prompt"]]), file=journal)
        time.sleep(options.request_seconds + options.token_seconds * body["max_tokens"])
        prompt_tokens = 1 + len(body["prompt"].split()) + options.extra_prompt_tokens
        hit = seen[body["prompt"]] >= options.cache_after
        seen[body["prompt"]] += 1
        usage = {
            "prompt_tokens": prompt_tokens,
            "prompt_tokens_details": {"cached_tokens": prompt_tokens - 1 if hit else 0},
            "completion_tokens": min(body["max_tokens"], options.most_tokens),
        }
        self.reply(options.status, {"usage": usage})

    def reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


ThreadingHTTPServer.request_queue_size = 16
ThreadingHTTPServer(("127.0.0.1", options.port), Handler).serve_forever()
