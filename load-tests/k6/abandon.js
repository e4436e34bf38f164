// Clients that leave in mid-stream, among others that stay. Afterwards the server must fall idle.

import { sleep } from "k6";
import http from "k6/http";
import { Counter, Gauge } from "k6/metrics";
import { chat, chatRequest, record, timedOut } from "./lib/chat.js";
import { figure, summary, testOptions } from "./lib/report.js";
import { requestsInHand } from "./lib/server.js";
import { arrivals, readSettings } from "./lib/settings.js";
import { nextMessage } from "./lib/traffic.js";

export { describeModel as setup } from "./lib/server.js";

const IDLE_WITHIN_MS = 5000;
const PROMPT_ROOM = 512;

const settings = readSettings({ rate: 1, duration: 60, patience: 5, tokens: 32, clients: 100 });
const leftEarly = new Counter("left_early");
const leftMidStream = new Counter("left_mid_stream");
const stillInHand = new Gauge("still_in_hand");
const timeToIdle = new Gauge("time_to_idle");

export const options = testOptions(
  {
    stay: arrivals(settings, settings.rate / 2, settings.duration, { exec: "stay" }),
    leave: arrivals(settings, settings.rate / 2, settings.duration, { exec: "leave" }),
  },
  { thresholds: { left_mid_stream: ["count>0"], still_in_hand: ["value==0"] } },
);

export function stay(model) {
  chat(nextMessage(model).content, settings);
}

// Asks for nearly the whole context. A timeout is k6's only way to close a connection early.
export function leave(model) {
  const tokens = Math.max(model.context_length - PROMPT_ROOM, settings.tokens);
  const patience = settings.patience * (0.1 + 0.9 * Math.random());
  const response = http.request(...chatRequest(nextMessage(model).content, tokens, patience));
  if (!timedOut(response)) record(response, tokens);
  else if (response.timings.receiving > 0) leftMidStream.add(1);
  else leftEarly.add(1);
}

export function teardown() {
  const start = Date.now();
  let inHand = requestsInHand();
  while (inHand > 0 && Date.now() - start < IDLE_WITHIN_MS) {
    sleep(0.02);
    inHand = requestsInHand();
  }
  stillInHand.add(inHand);
  timeToIdle.add(Date.now() - start);
}

export function handleSummary(data) {
  const [mid, early] = ["left_mid_stream", "left_early"].map((name) => figure(data, name));
  const [inHand, ms] = ["still_in_hand", "time_to_idle"].map((name) => figure(data, name, "value"));
  const notes = [
    `Besides these, ${mid} left in mid-stream and ${early} before the first token.`,
    `Running or waiting ${ms} ms after the last client: ${inHand}.`,
  ];
  return summary(data, { notes });
}
