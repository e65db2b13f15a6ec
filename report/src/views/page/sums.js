// Adds up the groups that a filter keeps into the rows that the views draw.

/** @typedef {Group["state"] | NonNullable<Group["status"]>} Activity No sample has two. */

/**
 * @typedef {object} FunctionRow
 * @property {number} function
 * @property {Weight} self
 * @property {Weight} total
 * @property {Weight} waiting
 * @property {Map<number, Weight>} instructions The samples at each, by its index.
 * @property {FunctionCounts | null} counts
 * @property {number} allocated The bytes that it allocated.
 */

/** @typedef {Place & {function: number, weight: Weight, host: Weight, waiting: Weight}} LineRow */
/** @typedef {{name: string, weight: Weight, helper: Weight, counts: OpcodeCounts | null}} OpcodeRow */
/** @typedef {{function: number, line: number, weight: Weight}} CallRow The other side of a call. */

/** @type {() => Weight} */
const none = () => [0, 0];

/** @type {(groups: Group[]) => Weight} */
function weightOf(groups) {
  const sum = none();
  for (const group of groups) addTo(sum, group.weight);
  return sum;
}

/** @type {(group: Group) => Activity} */
const activityOf = (group) => group.status ?? group.state;

/** @type {(groups: Group[], keysOf: (group: Group) => number[]) => [number, Weight][]} */
function weightsBy(groups, keysOf) {
  /** @type {Map<number, Weight>} */
  const sums = new Map();
  for (const group of groups)
    for (const key of keysOf(group)) addTo(entry(sums, key, none), group.weight);
  return [...sums].filter(([, weight]) => weight[0] > 0);
}

/** @type {(groups: Group[]) => [flag: number, name: string | null, weight: Weight][]} */
const flagRows = (groups) =>
  weightsBy(groups, ({ flag }) => (flag === null ? [] : [flag])).map(([index, weight]) => [
    ...data.flags[index],
    weight,
  ]);

/** @type {(groups: Group[]) => [index: number, weight: Weight][]} */
const labelRows = (groups) => weightsBy(groups, (group) => group.labels);

class Sums {
  /** @param {Filter} filter */
  constructor(filter) {
    const { scope, divides } = filter;
    const groups = filter.groups();
    this.filter = filter;
    this.scope = scope;
    this.groups = groups;
    this.counts = divides ? null : scope.counts;
    this.heap = divides ? null : scope.heap;
    this.stacks = new Stacks(groups);
    this.total = weightOf(groups);
    /** What the shares of functions and lines are of: all samples but the idle ones. */
    this.running = this.stacks.total.at(0);
    this.inVm = weightOf(groups.filter(({ state }) => state !== "idle" && state !== "host"));
    this.waiting = weightOf(groups.filter(({ status }) => status === "waiting"));
    /** Whether the totals and calls in the data apply. Otherwise they come from the tree. */
    this.isWhole = scope === data.scopes[0] && !divides;
    /** Whether the data's times of lines with their callees apply. The tree has no lines. */
    this.tellsLineTotals = this.isWhole && !filter.cpu;

    const places = this.atPlaces(() => true);
    this.functions = this.functionRows(places);
    this.lines = this.lineRows(places);
    this.opcodes = this.opcodeRows(places);
  }

  /** @type {(isWanted: (group: Group) => boolean) => Weights} By index into `data.places`. */
  atPlaces(isWanted) {
    const sums = new Weights(data.places.length);
    for (const group of this.groups.filter(isWanted)) sums.addCells(group.places);
    return sums;
  }

  /**
   * The functions that have samples, counts or allocations, the heaviest first.
   * @type {(places: Weights) => Map<number, FunctionRow>}
   */
  functionRows(places) {
    /** @type {Map<number, FunctionRow>} */
    const rows = new Map();
    /** @type {(id: number) => FunctionRow} */
    const row = (id) =>
      entry(rows, id, () => ({
        function: id,
        self: none(),
        total: none(),
        waiting: none(),
        instructions: new Map(),
        counts: null,
        allocated: 0,
      }));
    if (this.isWhole) {
      for (const { function: id, all, onCpu } of data.totals) {
        const total = this.filter.cpu ? onCpu : all;
        if (total[0] > 0) row(id).total = total;
      }
    } else {
      const totals = this.stacks.sumOnce((node) => TREE.function[node]);
      totals.samples.forEach((samples, id) => samples > 0 && (row(id).total = totals.at(id)));
    }
    const waiting = new Stacks(this.groups.filter(({ status }) => status === "waiting"));
    this.stacks.own.samples.forEach((samples, node) => {
      if (samples === 0) return;
      addTo(row(TREE.function[node]).self, this.stacks.own.at(node));
      addTo(row(TREE.function[node]).waiting, waiting.own.at(node));
    });
    data.places.forEach(([id, instruction], place) => {
      if (id !== null && instruction !== null && places.samples[place] > 0)
        addTo(entry(row(id).instructions, instruction, none), places.at(place));
    });
    for (const counts of this.counts?.functions ?? []) row(counts.function).counts = counts;
    for (const site of this.heap?.sites ?? [])
      if (site.function !== null) row(site.function).allocated += site.bytes;
    const ranked = [...rows].sort(
      ([, a], [, b]) =>
        measure(b.self) - measure(a.self) ||
        measure(b.total) - measure(a.total) ||
        (b.counts?.executed ?? 0) - (a.counts?.executed ?? 0) ||
        b.allocated - a.allocated,
    );
    return new Map(ranked);
  }

  /** @type {(places: Weights) => LineRow[]} */
  lineRows(places) {
    const host = this.atPlaces(({ state }) => state === "host");
    const waiting = this.atPlaces(({ status }) => status === "waiting");
    /** @type {Map<string, LineRow>} */
    const rows = new Map();
    data.places.forEach(([id, instruction], place) => {
      if (id === null || instruction === null || places.samples[place] === 0) return;
      const { text, instructions } = data.functions[id];
      const [, line] = instructions[instruction];
      if (line === 0) return;
      const row = entry(rows, `${text} ${line}`, () => ({
        label: fullPlace(id, line),
        function: id,
        line,
        weight: none(),
        host: none(),
        waiting: none(),
      }));
      addTo(row.weight, places.at(place));
      addTo(row.host, host.at(place));
      addTo(row.waiting, waiting.at(place));
    });
    return [...rows.values()];
  }

  /** @type {(places: Weights) => OpcodeRow[]} */
  opcodeRows(places) {
    const helper = this.atPlaces(({ state }) => state === "helper");
    /** @type {Map<string, OpcodeRow>} */
    const rows = new Map();
    /** @type {(name: string) => OpcodeRow} */
    const row = (name) =>
      entry(rows, name, () => ({ name, weight: none(), helper: none(), counts: null }));
    data.places.forEach(([, , name], place) => {
      if (name === null || places.samples[place] === 0) return;
      addTo(row(name).weight, places.at(place));
      addTo(row(name).helper, helper.at(place));
    });
    for (const counts of this.counts?.opcodes ?? []) row(counts.name).counts = counts;
    return [...rows.values()];
  }

  /**
   * The functions that call `id`, or that it calls. The line is the caller's: the one that makes most
   * of these calls in the whole profile, as the tree has no lines.
   * @type {(id: number, side: "callers" | "callees") => CallRow[]}
   */
  calls(id, side) {
    /** @type {(caller: number, callee: number) => number} */
    const otherSide = (caller, callee) =>
      side === "callers" ? (callee === id ? caller : -1) : caller === id ? callee : -1;
    /** @type {Map<number, CallRow>} */
    const whole = new Map();
    for (const [caller, line, callee, all, onCpu] of data.calls) {
      const other = otherSide(caller, callee);
      const weight = this.filter.cpu ? onCpu : all;
      if (other >= 0) whole.set(other, { function: other, line, weight });
    }
    if (this.isWhole) return [...whole.values()].filter(({ weight }) => weight[0] > 0);
    const sums = this.stacks.sumOnce((node) =>
      otherSide(TREE.function[TREE.parent[node]], TREE.function[node]),
    );
    return data.functions.flatMap((_, other) =>
      sums.samples[other] > 0
        ? [{ function: other, line: whole.get(other)?.line ?? 0, weight: sums.at(other) }]
        : [],
    );
  }
}

/** @type {(scope: Scope) => Sums} The sums of a scope with no filter. */
const wholeOf = (scope) => new Sums(new Filter(new URLSearchParams({ vm: String(scope.vm) })));
