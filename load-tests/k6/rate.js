// Text requests at a constant rate. Beyond capacity the excess must get 429, and the rest finish.

import { chat, TEXT } from "./lib/chat.js";
import { figure, summary, testOptions } from "./lib/report.js";
import { arrivals, readSettings } from "./lib/settings.js";

export { describeModel as setup } from "./lib/server.js";

// More clients than the decoder's default queue and batch hold, or none would be refused.
const settings = readSettings({ rate: 10, duration: 60, tokens: 32, clients: 400 });

export const options = testOptions({ rate: arrivals(settings, settings.rate, settings.duration) });

export default function () {
  chat(TEXT, settings);
}

export function handleSummary(data) {
  const [sent, refused, finished] = ["sent", "refused", "finished"].map((n) => figure(data, n));
  const pace = figure(data, "finished", "rate").toFixed(2);
  const notes = [
    `Refused with 429: ${refused} of ${sent}.`,
    `Finished: ${finished} of the other ${sent - refused}, at ${pace} a second.`,
  ];
  return summary(data, { notes });
}
