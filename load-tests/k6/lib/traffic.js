// The mix of text, audio and image requests.

import { SharedArray } from "k6/data";
import encoding from "k6/encoding";
import exec from "k6/execution";
import { TEXT } from "./chat.js";

export const MODALITIES = ["text", "audio", "image"];
// In turn and not at random, so that even a short run has each.
const TURNS = ["text", "audio", "text", "image", "text", "audio", "text", "text", "audio", "text"];

// k6 resolves a path to a URL, but opens one without undoing its escapes.
const locate = (path) => decodeURIComponent(import.meta.resolve(path));
const base64 = (path) => encoding.b64encode(open(locate(path), "b"));
const media = new SharedArray("media", () => [
  base64("../../../demo/gemma4-digits/sample.wav"),
  base64("../../../docs/playground.png"),
]);

const CONTENT = {
  text: () => TEXT,
  audio: () => [
    { type: "text", text: "Transcribe this." },
    { type: "input_audio", input_audio: { data: media[0], format: "wav" } },
  ],
  image: () => [
    { type: "text", text: "What is this?" },
    { type: "image_url", image_url: { url: `data:image/png;base64,${media[1]}` } },
  ],
};

// This iteration's message, of a modality that `model` has.
export function nextMessage(model) {
  const turns = TURNS.filter((modality) => model.modalities.includes(modality));
  const modality = turns[exec.scenario.iterationInTest % turns.length];
  return { modality, content: CONTENT[modality]() };
}
