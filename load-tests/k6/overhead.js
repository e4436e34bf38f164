// One-token text requests, one after another on one connection. With a decoder that answers at
// once, their latency is what the gateway and its call to the decoder add.

import http from "k6/http";
import { Trend } from "k6/metrics";
import { chatRequest, record, TEXT } from "./lib/chat.js";
import { NONE_REFUSED, percentiles, summary, testOptions } from "./lib/report.js";
import { readSettings } from "./lib/settings.js";

export { describeModel as setup } from "./lib/server.js";

const WARM_UP_REQUESTS = 20;

const settings = readSettings({ requests: 2000 });
const latency = new Trend("latency", true);

const iterations = WARM_UP_REQUESTS + settings.requests;
export const options = testOptions(
  { overhead: { executor: "shared-iterations", vus: 1, iterations, maxDuration: "24h" } },
  { thresholds: NONE_REFUSED },
);

export default function () {
  const response = http.request(...chatRequest(TEXT, 1, settings.timeout));
  if (__ITER >= WARM_UP_REQUESTS && record(response, 1)) latency.add(response.timings.duration);
}

export function handleSummary(data) {
  return summary(data, { notes: [`Latency, to the stream's end: ${percentiles(data, "latency")}`] });
}
