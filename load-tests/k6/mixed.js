// Text, audio and image requests at a steady rate, reported by modality.

import { chat } from "./lib/chat.js";
import { NONE_REFUSED, summary, testOptions } from "./lib/report.js";
import { arrivals, readSettings } from "./lib/settings.js";
import { MODALITIES, nextMessage } from "./lib/traffic.js";

export { describeModel as setup } from "./lib/server.js";

const settings = readSettings({ rate: 1, duration: 60, tokens: 32, clients: 100 });

export const options = testOptions(
  { mixed: arrivals(settings, settings.rate, settings.duration) },
  { parts: MODALITIES, thresholds: NONE_REFUSED },
);

export default function (model) {
  const { modality, content } = nextMessage(model);
  chat(content, settings, { part: modality });
}

export function handleSummary(data) {
  return summary(data, { parts: MODALITIES });
}
