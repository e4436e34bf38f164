// Reads the options that tools/load-test passes on.

const COMMON = { timeout: 300 };

// Returns `defaults` with the command line's changes. Every option is a number above 0.
export function readSettings(defaults) {
  const settings = { ...defaults, ...COMMON };
  const known = Object.entries(settings).map(([name, value]) => `--${name} ${value}`);
  const words = (__ENV.SCENARIO_OPTIONS || "").split(/[ =]+/).filter(Boolean);
  for (let i = 0; i < words.length; i += 2) {
    const name = words[i].slice(2);
    const value = Number(words[i + 1]);
    if (!words[i].startsWith("--") || !Object.keys(settings).includes(name)) {
      throw new Error(`${words[i]} is not among this scenario's options: ${known.join(", ")}`);
    }
    if (!(value > 0 && Number.isFinite(value))) {
      throw new Error(`${words[i]} needs a number above 0`);
    }
    settings[name] = value;
  }
  return settings;
}

// A duration as k6 writes it.
export function seconds(count) {
  return `${Math.round(count * 1000)}ms`;
}

// A k6 scenario that starts `rate` requests a second, however slowly they are answered.
export function arrivals(settings, rate, duration, more = {}) {
  return {
    executor: "constant-arrival-rate",
    rate: Math.ceil(rate * 1000), // k6 takes only whole rates.
    timeUnit: "1000s",
    duration: seconds(duration),
    preAllocatedVUs: settings.clients,
    // Longer than any request may take, so that k6 cuts none short unnoticed.
    gracefulStop: seconds(settings.timeout + 5),
    ...more,
  };
}
