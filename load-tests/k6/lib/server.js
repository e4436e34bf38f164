// Where the server is, and what it says about itself.

import exec from "k6/execution";
import http from "k6/http";

export const ADDRESS = (__ENV.SERVER_URL || "").replace(/(\/v1)?\/*$/, "");
export const HEADERS = { "Content-Type": "application/json" };
if (__ENV.PLEXUS_API_KEY) HEADERS.Authorization = `Bearer ${__ENV.PLEXUS_API_KEY.split(",")[0]}`;

function get(path) {
  const response = http.get(ADDRESS + path, { headers: HEADERS });
  if (response.status !== 200) {
    exec.test.abort(`${ADDRESS}${path}: ${response.status} ${response.body || response.error}`);
  }
  return response;
}

// The model's entry in /v1/models. Ends the test if the server is not ready.
export function describeModel() {
  return get("/v1/models").json().data[0];
}

// Requests that are running or waiting, summed over the stages that /metrics reports.
export function requestsInHand() {
  const samples = get("/metrics").body.match(/^plexus_[a-z]+_(running|waiting) \S+$/gm);
  if (!samples) exec.test.abort(`${ADDRESS}/metrics has no plexus_gateway_running`);
  return samples.reduce((sum, sample) => sum + Number(sample.split(" ")[1]), 0);
}
