// The figures above the tabs, and what a reader must know before trusting them.

/** @type {Record<Activity, [label: string, meaning: string]>} In the order in which they stack. */
const ACTIVITIES = {
  interpreter: ["Interpreter", "running script code"],
  jit: ["JIT", "running compiled script code"],
  helper: ["Helper", "the VM's own work, such as collecting garbage"],
  host: ["Host", "native code that a script called"],
  preempted: ["Preempted", "ready to run, with no CPU"],
  waiting: ["Waiting", "blocked by its own call"],
  idle: ["Idle", "running no script"],
};

/** @type {(groups: Group[]) => [Activity, Weight][]} Those that have samples. */
function byActivity(groups) {
  const names = /** @type {Activity[]} */ (Object.keys(ACTIVITIES));
  return weightsBy(groups, (group) => [names.indexOf(activityOf(group))])
    .sort(([a], [b]) => a - b)
    .map(([index, weight]) => [names[index], weight]);
}

/** @type {(sums: Sums) => HTMLElement | null} */
function activitySplit({ groups, total }) {
  if (total[0] === 0) return null;
  const bar = element("div", { class: "split-bar" });
  const legend = element("div", { class: "legend" });
  for (const [activity, weight] of byActivity(groups)) {
    const [label, meaning] = ACTIVITIES[activity];
    const [share, colour] = [shareOf(weight, total), `var(--${activity})`];
    const title = `${label}, ${meaning}: ${describe(weight, total)}`;
    bar.append(element("span", { title, style: `flex: ${share * 1000}; background: ${colour}` }));
    legend.append(
      element("span", { title }, swatch(colour), label, element("b", {}, percent(share))),
    );
  }
  return element("div", { class: "split" }, bar, legend);
}

/**
 * The selection's length, CPU time, missed ticks and sampling rate.
 * @type {(sums: Sums) => {length: number, cpu: number | null, missed: number, rate: number | null}}
 */
function heading({ filter, scope, groups, total }) {
  const { nanoseconds, cpuNanoseconds, missed, hz, tells } = scope;
  if (!filter.divides && !filter.cpu)
    return { length: nanoseconds, cpu: cpuNanoseconds, missed, rate: hz.achieved };
  /** @type {(part: "periods" | "missed" | "due") => number} */
  const sum = (part) => groups.reduce((sum, group) => sum + group[part], 0);
  const sampledCpu = tells.cpu ? weightOf(groups.filter(isOnCpu))[1] : null;
  return {
    length: filter.picksSamples || data.picksSamples ? total[1] : filter.length(),
    cpu: filter.divides ? sampledCpu : cpuNanoseconds,
    missed: sum("missed"),
    rate: sum("due") > 0 ? (sum("periods") * 1e9) / sum("due") : null,
  };
}

/** @type {(sums: Sums) => string[]} */
function caveats({ filter, scope, stacks, running, isWhole }) {
  const { pruned } = data.tree;
  const unknown = isWhole || pruned === null ? none() : stacks.under((id) => id === pruned);
  const found = [
    unknown[0] > 0 &&
      `Total times, callers and callees fall short in this selection: ` +
        `${percent(shareOf(unknown, running))} of it has [pruned] in place of some callers. ` +
        `Self times are exact. For exact totals, run the command shown above.`,
    filter.cpu &&
      !scope.tells.preempted &&
      "The recording does not tell when a VM was preempted, so CPU time includes that.",
  ];
  return [...filter.refusals, ...scope.caveats, ...found.filter((caveat) => caveat !== false)];
}

/** @param {Sums} sums */
function showSummary(sums) {
  const { scope, total, counts, heap } = sums;
  const { asked, byHand, lowered } = scope.hz;
  const { length, cpu, missed, rate } = heading(sums);
  const kindOfRate = byHand ? "ticked by hand" : "mean of mixed rates";
  // Missed ticks are counted in base periods, which ticks at a lowered rate are not.
  const periods = sums.groups.reduce((sum, group) => sum + group.periods, 0);
  const howManyMissed = lowered ? percent(fraction(missed, missed + periods)) : integer(missed);
  const figures = figureList([
    ["Duration", duration(length)],
    cpu === null ? null : ["CPU time", duration(cpu)],
    ["Samples", integer(total[0]), missed ? `${howManyMissed} missed` : ""],
    asked === 0 ? ["Sampling", "off"] : null,
    rate === null
      ? null
      : lowered
        ? ["Rate", hertz(fraction(total[0] * 1e9, total[1])), "on average"]
        : ["Rate", hertz(rate), asked ? `of ${hertz(asked)}` : kindOfRate],
    counts && ["Instructions", compact(counts.executed)],
    heap?.peak ? ["Peak heap", bytes(heap.peak)] : null,
  ]);
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  document.title = `${scope.program} · opscope`;
  byId("title").textContent = scope.program;
  byId("subtitle").textContent = scope.started ? format.format(scope.started) : "";
  byId("summary").replaceChildren(...present([figures, activitySplit(sums)]));
  byId("caveats").replaceChildren(
    ...scope.notes.map((note) => element("p", { class: "muted" }, note)),
    ...caveats(sums).map((caveat) => element("p", { class: "caveat" }, caveat)),
  );
}
