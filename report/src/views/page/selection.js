// The part of the profile that the address selects. Each filter means what the command's does.

const SLICES = data.slices ?? { start: 0, nanoseconds: 1, count: 1, joined: 1 };

/** The changes that leave only the choice of VM. */
const NO_FILTER = { from: null, to: null, cpu: null, flag: null, label: null };
const FILTER_NAMES = ["vm", ...Object.keys(NO_FILTER)];

/** @type {(edge: number) => number} The seconds at which a slice starts. */
const edgeSeconds = (edge) => (SLICES.start + edge * SLICES.nanoseconds) / 1e9;

/** @type {(seconds: number) => number} The nearest edge of a slice. */
const edgeAt = (seconds) =>
  clamp(Math.round((seconds * 1e9 - SLICES.start) / SLICES.nanoseconds), 0, SLICES.count);

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** @type {(first: number, end: number) => {from: string | null, to: string | null}} */
const atRange = (first, end) => ({
  from: first > 0 ? String(edgeSeconds(first)) : null,
  to: end < SLICES.count ? String(edgeSeconds(end)) : null,
});

/** @type {(flag: number, name: string | null) => string} What `--flag` calls it. */
const flagWord = (flag, name) => name ?? String(flag);

/** @type {(index: number) => string} What `--label` calls it. */
const labelWord = (index) => data.labels[index].join("=");

/** @type {(address: URLSearchParams) => Scope} */
const scopeAt = (address) =>
  data.scopes.find((scope) => String(scope.vm) === address.get("vm")) ?? data.scopes[0];

/** @type {(group: Group) => boolean} */
const isOnCpu = (group) => group.state !== "idle" && !group.status;

/** @type {(scope: Scope) => Group[]} */
const groupsOf = (scope) =>
  scope === data.scopes[0] ? data.groups : data.groups.filter((group) => group.vm === scope.vm);

/** @type {(scope: Scope) => Record<"range" | "cpu" | "flag" | "label", boolean>} */
function answers({ talliedFlags, tells, hz }) {
  const samples = !talliedFlags && hz.asked !== 0;
  const range = samples && tells.time && SLICES.count > 1;
  return { range, cpu: samples && tells.waiting, flag: samples, label: samples };
}

/** @type {(group: Group, scale: number) => Group} The same samples, for `scale` times as long. */
function scaledGroup(group, scale) {
  /** @type {(cells: Cells) => Cells} */
  const scaledCells = ([steps, samples, unit, times]) => [steps, samples, unit * scale, times];
  const [stacks, places] = [group.stacks, group.places].map(scaledCells);
  return { ...group, weight: [group.weight[0], group.weight[1] * scale], stacks, places };
}

class Filter {
  /** @param {URLSearchParams} address */
  constructor(address) {
    this.scope = scopeAt(address);
    /** @type {string[]} What the address asks for and cannot have. */
    this.refusals = [];
    const vm = address.get("vm");
    if (vm !== null && vm !== String(this.scope.vm))
      this.refusals.push(`VM ${vm} cannot be chosen in this page, so it shows all that it has.`);

    const can = answers(this.scope);
    /** @type {(name: string, isAnswered: boolean) => string[]} */
    const asked = (name, isAnswered) => {
      if (isAnswered || !address.has(name)) return address.getAll(name);
      this.refusals.push(`These samples cannot answer --${name}, so it is not applied.`);
      return [];
    };
    const [from, to] = ["from", "to"].map((name) => parseFloat(asked(name, can.range)[0]));
    /** The first slice, and the one after the last. */
    this.first = Number.isNaN(from) ? 0 : edgeAt(from);
    this.end = Number.isNaN(to) ? SLICES.count : Math.max(edgeAt(to), this.first);
    this.cpu = asked("cpu", can.cpu).length > 0;
    this.flags = asked("flag", can.flag);
    this.labels = asked("label", can.label);

    this.hasRange = this.first > 0 || this.end < SLICES.count;
    /** Whether it keeps only some of the samples of a stretch of time. */
    this.picksSamples = this.cpu || this.flags.length + this.labels.length > 0;
    /** Whether it keeps only some of a VM's work, so that totals for the whole VM do not apply. */
    this.divides = this.hasRange || this.flags.length + this.labels.length > 0;
  }

  /** The groups that pass, at any time. */
  groupsOfAnyTime() {
    const flags = data.flags.map(([flag, name]) =>
      this.flags.some((word) => word === name || word === String(flag)),
    );
    const labels = data.labels.map((_, index) => this.labels.includes(labelWord(index)));
    // A sample has one value for a key, and needs a wanted one for each key that is asked about.
    const keys = new Set(this.labels.map((word) => word.split("=")[0])).size;
    return groupsOf(this.scope).filter(
      (group) =>
        (!this.cpu || isOnCpu(group)) &&
        (this.flags.length === 0 || flags[group.flag ?? -1]) &&
        group.labels.filter((label) => labels[label]).length === keys,
    );
  }

  /** The groups that pass, each with the time that it stands for in the range. */
  groups() {
    const groups = this.groupsOfAnyTime();
    if (!this.hasRange) return groups;
    const scales = new Map(data.scopes.map(({ vm, weighing }) => [vm, this.scale(weighing)]));
    return groups
      .filter(({ slice }) => this.first <= slice && slice < this.end)
      .map((group) => scaledGroup(group, scales.get(group.vm) ?? this.scale(this.scope.weighing)));
  }

  /**
   * Samples also stand for the ticks that a late sampler missed among them. This is by how much more
   * that stretches them in the range than in the whole run.
   * @type {(weighing: Weighing | null) => number}
   */
  scale(weighing) {
    const slices = weighing?.slices.slice(this.first * SLICES.joined, this.end * SLICES.joined);
    const [taken, late] = [0, 1].map((at) => slices?.reduce((sum, it) => sum + it[at], 0) ?? 0);
    if (!weighing || !slices || taken === 0) return 1;
    const stretch = (taken + Math.max(late - slices[0][2], 0)) / taken;
    return Math.round((stretch * 1e9) / weighing.rate) / weighing.period;
  }

  /** The time that it keeps of its runs, in nanoseconds. */
  length() {
    const [from, to] = [this.first, this.end].map((it) => SLICES.start + it * SLICES.nanoseconds);
    const lengths = this.scope.spans.map((span) => Math.min(span[1], to) - Math.max(span[0], from));
    return lengths.reduce((sum, length) => sum + Math.max(length, 0), 0);
  }

  /**
   * The command's options for the same samples, with those of the export.
   * @returns {Option[] | null} Null if the export's window differs from run to run.
   */
  options() {
    const { scope, hasRange } = this;
    const range = atRange(this.first, this.end);
    /** @type {(option: Option) => boolean} */
    const isOfEachRun = ([name, value]) =>
      name === "last" || (name in range && /[@:]/.test(value ?? ""));
    if (hasRange && scope.spans.length > 1 && data.options.some(isOfEachRun)) return null;
    // `--last` counts back from `--to`, and cannot go with `--from`.
    if (hasRange && data.options.some(([name]) => name === "last"))
      range.from ??= String((scope.spans[0]?.[0] ?? 0) / 1e9);

    /** @type {(name: string, values: (string | null)[]) => Option[]} */
    const given = (name, values) => values.flatMap((it) => (it === null ? [] : [[name, it]]));
    const own = [
      ...given("vm", [scope === data.scopes[0] ? null : String(scope.vm)]),
      ...(this.cpu ? [/** @type {Option} */ (["cpu", null])] : []),
      ...given("from", [range.from]),
      ...given("to", [range.to]),
      ...given("flag", this.flags),
      ...given("label", this.labels),
    ];
    /** @type {(option: Option) => string} */
    const subject = ([name, value]) =>
      name === "label" ? `label ${value?.split("=")[0]}` : name === "last" ? "from" : name;
    const narrowed = new Set(own.map(subject));
    return [...data.options.filter((option) => !narrowed.has(subject(option))), ...own];
  }
}
