// Sends streamed chat requests, and records how each one went.
//
// k6 cannot read a stream event by event. But the gateway's headers wait for the first token, so the
// time to the headers is the time to that token, and the rest of the response is the other tokens.

import http from "k6/http";
import { Counter, Trend } from "k6/metrics";
import { ADDRESS, HEADERS } from "./server.js";
import { seconds } from "./settings.js";

const TIMED_OUT = 1050; // k6's error code.
const MOST_ERRORS_SHOWN = 3; // For each client.

const sent = new Counter("sent");
const finished = new Counter("finished");
const refused = new Counter("refused");
const errors = new Counter("errors");
const firstToken = new Trend("first_token", true);
const betweenTokens = new Trend("between_tokens", true);
let errorsShown = 0;

export const TEXT = "Count from one to nine, and then start again.";

// The arguments of `http.request` for a reply of exactly `tokens`, given up after `timeout` seconds.
export function chatRequest(content, tokens, timeout) {
  const body = {
    messages: [{ role: "user", content }],
    max_tokens: tokens,
    ignore_eos: true,
    stream: true,
    stream_options: { include_usage: true },
    // Keeps the caches from answering a prompt or a file that was sent before.
    cache_salt: crypto.randomUUID(),
  };
  const parameters = { headers: HEADERS, timeout: seconds(timeout) };
  return ["POST", `${ADDRESS}/v1/chat/completions`, JSON.stringify(body), parameters];
}

export function timedOut(response) {
  return response.error_code === TIMED_OUT;
}

// Why the response is not a whole stream of `tokens`, or null if it is.
function fault(response, tokens) {
  if (response.status !== 200) return `${response.status} ${response.body || response.error}`;
  if (response.error) return response.error;
  const stream = response.body;
  const error = stream.indexOf('data: {"error"');
  if (error >= 0) return `an error event, ${stream.slice(error).split("\n")[0]}`;
  if (!stream.endsWith("data: [DONE]\n\n")) return "the stream ended without [DONE]";
  const usage = /"completion_tokens": ?(\d+)/.exec(stream.slice(stream.lastIndexOf("data: {")));
  if (!usage) return "the stream has no usage";
  return Number(usage[1]) === tokens ? null : `${usage[1]} tokens came instead of ${tokens}`;
}

// Counts the response as finished, refused or an error, and returns whether it finished.
export function record(response, tokens, tags = {}) {
  sent.add(1, tags);
  if (response.status === 429) {
    refused.add(1, tags);
    return false;
  }
  const problem = fault(response, tokens);
  if (problem) {
    errors.add(1, tags);
    if (errorsShown++ < MOST_ERRORS_SHOWN) console.error(`Error: ${problem}`);
    return false;
  }
  finished.add(1, tags);
  firstToken.add(response.timings.sending + response.timings.waiting, tags);
  if (tokens > 1) betweenTokens.add(response.timings.receiving / (tokens - 1), tags);
  return true;
}

export function chat(content, settings, tags = {}) {
  const response = http.request(...chatRequest(content, settings.tokens, settings.timeout));
  return record(response, settings.tokens, tags);
}
