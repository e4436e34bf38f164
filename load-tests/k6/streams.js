// Opens many streams, and reports the most that were between their first and last token at once.

import http from "k6/http";
import { Gauge } from "k6/metrics";
import { chatRequest, record, TEXT } from "./lib/chat.js";
import { figure, NONE_REFUSED, summary, testOptions } from "./lib/report.js";
import { readSettings, seconds } from "./lib/settings.js";

export { describeModel as setup } from "./lib/server.js";

const settings = readSettings({ streams: 1000, ramp: 5, tokens: 100 });
const mostOpen = new Gauge("most_open");

// One client holds every stream, so that it can compare their times.
const maxDuration = seconds(settings.ramp + settings.timeout + 5);
export const options = testOptions(
  { streams: { executor: "shared-iterations", vus: 1, iterations: 1, maxDuration } },
  { thresholds: { ...NONE_REFUSED, most_open: [`value>=${settings.streams}`] } },
);

// When the stream opened and closed, as [time, change] pairs. Any delay in k6 shortens the span.
async function hold(index) {
  const delay = (1000 * settings.ramp * index) / settings.streams;
  await new Promise((resolve) => setTimeout(resolve, delay));
  const start = Date.now();
  const response = await http.asyncRequest(...chatRequest(TEXT, settings.tokens, settings.timeout));
  const opened = Date.now() - response.timings.receiving;
  const closed = start + response.timings.blocked + response.timings.duration;
  if (!record(response, settings.tokens) || closed <= opened) return [];
  return [
    [opened, 1],
    [closed, -1],
  ];
}

export default async function () {
  const spans = await Promise.all(Array.from({ length: settings.streams }, (_, i) => hold(i)));
  let open = 0;
  let most = 0;
  for (const [, change] of spans.flat().sort((a, b) => a[0] - b[0])) {
    open += change;
    most = Math.max(most, open);
  }
  mostOpen.add(most);
}

export function handleSummary(data) {
  const most = figure(data, "most_open", "value");
  return summary(data, { notes: [`Most streams open at once: ${most} of ${settings.streams}.`] });
}
