// Decides whether a run passed, and lays out its figures.
//
// A scenario may tag its requests with a `part`, and each part then gets a line of its own.

const COUNTS = { sent: "Sent", finished: "Finished", refused: "429", errors: "Errors" };
const TIMES = { first_token: "First token", between_tokens: "Between tokens" };
const PERCENTILES = ["med", "p(95)", "p(99)"];

export const NONE_REFUSED = { refused: ["count==0"] };

// k6's options. Every run must finish a request, have no error, and send all that it planned.
export function testOptions(scenarios, { parts = [], thresholds = {} } = {}) {
  const all = {
    finished: ["count>0"],
    errors: ["count==0"],
    dropped_iterations: ["count==0"],
    ...thresholds,
  };
  // k6 keeps a part's figures only if a threshold names it, even an empty one.
  for (const part of parts) {
    for (const name of Object.keys({ ...COUNTS, ...TIMES })) all[`${name}{part:${part}}`] = [];
  }
  return { scenarios, thresholds: all, summaryTrendStats: [...PERCENTILES, "max", "count"] };
}

export function figure(data, metric, statistic = "count") {
  return data.metrics[metric]?.values[statistic] ?? 0;
}

// A time's median and percentiles, in milliseconds.
export function percentiles(data, metric) {
  if (figure(data, metric) === 0) return "";
  const times = PERCENTILES.map((statistic) => figure(data, metric, statistic));
  return times.map((time) => time.toFixed(time < 10 ? 2 : time < 100 ? 1 : 0)).join(" / ");
}

function row(data, title, filter) {
  return [
    title,
    ...Object.keys(COUNTS).map((name) => String(figure(data, name + filter))),
    ...Object.keys(TIMES).map((name) => percentiles(data, name + filter)),
  ];
}

function markdown(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((cells) => cells[column].length)));
  return [rows[0], widths.map((width) => "-".repeat(width)), ...rows.slice(1)].map(
    (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`,
  );
}

function verdict(data) {
  const failed = Object.entries(data.metrics).flatMap(([name, metric]) =>
    Object.entries(metric.thresholds || {})
      .filter(([, outcome]) => !outcome.ok)
      .map(([rule]) => `${name} ${rule}`),
  );
  return failed.length > 0 ? `Failed. Not met: ${failed.sort().join(", ")}` : "Passed.";
}

// What `handleSummary` returns. `notes` are the scenario's own lines.
export function summary(data, { parts = [], notes = [] } = {}) {
  const table = markdown([
    ["", ...Object.values(COUNTS), ...Object.values(TIMES)],
    ...parts
      .filter((part) => figure(data, `sent{part:${part}}`) > 0)
      .map((part) => row(data, part, `{part:${part}}`)),
    row(data, "all", ""),
  ]);
  const lines = [...table, "", "Times are in ms: median / 95th / 99th percentile.", ...notes];
  const dropped = figure(data, "dropped_iterations");
  if (dropped > 0) lines.push(`Not sent, as every client was busy: ${dropped}. Raise --clients.`);
  return { stdout: `${[...lines, verdict(data)].join("\n")}\n` };
}
