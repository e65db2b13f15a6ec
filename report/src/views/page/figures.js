// Numbers as people read them.

const INTEGER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SIGNIFICANT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** @type {(value: number | null) => string} */
const integer = (value) => (value === null ? "–" : INTEGER.format(value));

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${integer(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(value: number) => string} */
const compact = (value) => COMPACT.format(value);

/** @type {(part: number, whole: number) => number} */
const fraction = (part, whole) => (whole > 0 ? part / whole : 0);

/** @type {(share: number) => string} */
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`);

/**
 * `value` in the largest of `units` that it reaches, each `step` times the one before.
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 * @returns {string}
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return `${SIGNIFICANT.format(value)} ${units[unit]}`;
}

/** @type {(nanoseconds: number) => string} */
const duration = (nanoseconds) =>
  nanoseconds ? scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]) : "0";

/** @type {(count: number) => string} */
const bytes = (count) => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

/** @type {(rate: number) => string} */
const hertz = (rate) => scaled(rate, 1000, ["Hz", "kHz"]);

/** Whether samples weigh time. They do not if the recording has lost its rate. */
const TIMED = data.groups.some((group) => group.weight[1] > 0);

/** @type {(weight: Weight) => number} */
const measure = (weight) => weight[TIMED ? 1 : 0];

/** @type {(weight: Weight, whole: Weight) => number} */
const shareOf = (weight, whole) => fraction(measure(weight), measure(whole));

/** @type {(...weights: Weight[]) => Weight} */
const plus = (...weights) => weights.reduce((a, b) => [a[0] + b[0], a[1] + b[1]], [0, 0]);

/** @type {(sum: Weight, part: Weight) => void} */
function addTo(sum, part) {
  sum[0] += part[0];
  sum[1] += part[1];
}

/** @type {(weight: Weight, whole: Weight) => string} */
const describe = (weight, whole) =>
  [
    percent(shareOf(weight, whole)),
    ...(weight[1] ? [duration(weight[1])] : []),
    counted(weight[0], "sample"),
  ].join(" · ");

/** @type {<T>(items: T[], value: (item: T) => number) => number} */
const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);

/**
 * The value at `key`, which `make` supplies if there is none yet.
 * @type {<K, V>(map: Map<K, V>, key: K, make: () => NoInfer<V>) => V}
 */
function entry(map, key, make) {
  const known = map.get(key);
  if (known !== undefined) return known;
  const value = make();
  map.set(key, value);
  return value;
}
