// Mixed traffic that jumps to a peak for the middle third of the run, and then falls back.

import { chat } from "./lib/chat.js";
import { summary, testOptions } from "./lib/report.js";
import { arrivals, readSettings, seconds } from "./lib/settings.js";
import { nextMessage } from "./lib/traffic.js";

export { describeModel as setup } from "./lib/server.js";

const settings = readSettings({ rate: 1, peak: 10, duration: 90, tokens: 32, clients: 300 });
const RATES = { before: settings.rate, peak: settings.peak, after: settings.rate };
const parts = Object.keys(RATES);

function third(part, index) {
  const duration = settings.duration / parts.length;
  const placing = { startTime: seconds(index * duration), tags: { part } };
  // A third cannot have more requests open than it sends.
  const clients = Math.min(settings.clients, Math.ceil(RATES[part] * duration) + 1);
  return [part, arrivals({ ...settings, clients }, RATES[part], duration, placing)];
}

export const options = testOptions(Object.fromEntries(parts.map(third)), { parts });

export default function (model) {
  chat(nextMessage(model).content, settings);
}

export function handleSummary(data) {
  return summary(data, { parts });
}
