// Mixed traffic for a long time, reported by quarter so that a drift shows.

import exec from "k6/execution";
import { chat } from "./lib/chat.js";
import { NONE_REFUSED, summary, testOptions } from "./lib/report.js";
import { arrivals, readSettings } from "./lib/settings.js";
import { nextMessage } from "./lib/traffic.js";

export { describeModel as setup } from "./lib/server.js";

const settings = readSettings({ rate: 1, duration: 3600, tokens: 32, clients: 100 });
const parts = ["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"];

export const options = testOptions(
  { soak: arrivals(settings, settings.rate, settings.duration) },
  { parts, thresholds: NONE_REFUSED },
);

export default function (model) {
  const quarter = Math.min(Math.floor(exec.scenario.progress * parts.length), parts.length - 1);
  chat(nextMessage(model).content, settings, { part: parts[quarter] });
}

export function handleSummary(data) {
  return summary(data, { parts });
}
