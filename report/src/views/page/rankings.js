// The tables of functions, lines, opcodes, flags, labels and counters. A brief one is for the overview.

/** @type {(name: string, brief: boolean) => {name: string, top?: number}} */
const tableName = (name, brief) => (brief ? { name: `top-${name}`, top: 8 } : { name });

/** @type {(sums: Sums, brief: boolean) => Table<FunctionRow>} */
function functionTable({ functions, running, waiting, counts, heap }, brief) {
  const rows = [...functions.values()];
  const sampled = running[0] > 0;
  const full = sampled && !brief;
  /** @type {(row: FunctionRow) => string} */
  const colour = (row) => KINDS[data.functions[row.function].kind].colour;
  /** @type {(Column<FunctionRow> | false)[]} */
  const columns = [
    textColumn(
      "Function",
      (row) => NAMES[row.function].name,
      (row) => (brief ? placedFunctionLink : functionLink)(row.function),
    ),
    !brief &&
      textColumn(
        "Defined at",
        (row) => shortPlace(row.function),
        ({ function: id }) =>
          element("span", { class: "muted", title: fullPlace(id) }, shortPlace(id)),
      ),
    sampled &&
      shareColumn("Self", rows, (row) => shareOf(row.self, running), {
        colour,
        hint: "In the function itself",
      }),
    full && numberColumn("Self time", (row) => row.self[1], duration),
    full && minor(numberColumn("Self samples", (row) => row.self[0])),
    full &&
      shareColumn("Total", rows, (row) => shareOf(row.total, running), {
        colour,
        hint: "With all that it calls",
      }),
    full && minor(numberColumn("Total time", (row) => row.total[1], duration)),
    full && minor(numberColumn("Total samples", (row) => row.total[0])),
    full &&
      waiting[0] > 0 &&
      minor(
        numberColumn("Waiting", (row) => row.waiting[1], duration, "Self time blocked in a call"),
      ),
    !brief && counts !== null && numberColumn("Calls", (row) => row.counts?.calls ?? null),
    counts !== null &&
      !(brief && sampled) && {
        ...numberColumn(
          "Executed",
          (row) => row.counts?.executed ?? null,
          integer,
          "Instructions executed",
        ),
        minor: sampled,
      },
    !sampled && heap !== null && numberColumn("Allocated", (row) => row.allocated, bytes),
  ];
  return new Table(rows, columns, {
    ...tableName("functions", brief),
    sort: sampled ? "Self" : counts ? "Executed" : "Allocated",
    matches: (row, wanted) => matchesFunction(row.function, wanted),
  });
}

/** @type {(sums: Sums, brief: boolean) => Table<LineRow>} */
function lineTable({ lines, running, waiting }, brief) {
  /** @type {(Column<LineRow> | false)[]} */
  const columns = [
    textColumn("Line", placeOrder, placeLink),
    shareColumn("Share", lines, (row) => shareOf(row.weight, running), {
      hint: "With the native code that the line calls",
    }),
    !brief && numberColumn("Time", (row) => row.weight[1], duration),
    !brief && minor(numberColumn("Samples", (row) => row.weight[0])),
    !brief &&
      minor(numberColumn("Host", (row) => row.host[1], duration, "The part in native code")),
    !brief &&
      waiting[0] > 0 &&
      numberColumn("Waiting", (row) => row.waiting[1], duration, "The part blocked in a call"),
  ];
  return new Table(lines, columns, {
    ...tableName("lines", brief),
    sort: "Share",
    matches: (row, wanted) => `${row.label} ${lineText(row)}`.toLowerCase().includes(wanted),
  });
}

/** @type {(column: Column<OpcodeRow>) => Column<OpcodeRow>} */
const roughWherePatched = (column) => ({
  ...column,
  cell: (row) => element("span", {}, row.counts?.patched ? "~" : null, column.cell(row)),
});

/** @type {<Row>(title: string, name: (row: Row) => string) => Column<Row>} */
const opcodeColumn = (title, name) =>
  textColumn(title, name, (row) => element("span", { class: "code" }, name(row)));

/** @type {(sums: Sums, brief: boolean) => Table<OpcodeRow>} */
function opcodeTable({ opcodes, total, inVm, counts }, brief) {
  const sampled = total[0] > 0;
  const full = sampled && !brief;
  /** @type {(Column<OpcodeRow> | false)[]} */
  const columns = [
    opcodeColumn("Opcode", (row) => row.name),
    sampled &&
      shareColumn("Of VM", opcodes, (row) => shareOf(row.weight, inVm), {
        hint: "Of the time that is neither host nor idle",
      }),
    full && minor(numberColumn("Of all", (row) => shareOf(row.weight, total), percent)),
    full && numberColumn("Time", (row) => row.weight[1], duration),
    full && numberColumn("Samples", (row) => row.weight[0]),
    full &&
      minor(
        numberColumn(
          "In helpers",
          (row) => row.helper[0],
          integer,
          "Samples in the runtime's work for this opcode",
        ),
      ),
    full &&
      numberColumn(
        "Of own",
        (row) => shareOf(row.helper, row.weight),
        percent,
        "The helpers' share of this opcode's time",
      ),
    counts !== null &&
      !(brief && sampled) &&
      roughWherePatched(numberColumn("Executed", (row) => row.counts?.executed ?? 0)),
    counts !== null &&
      full &&
      roughWherePatched(
        numberColumn(
          "Each",
          (row) => row.counts?.nanosecondsEach ?? null,
          duration,
          "An estimate of the time per execution",
        ),
      ),
  ];
  return new Table(opcodes, columns, {
    ...tableName("opcodes", brief),
    sort: sampled ? "Of VM" : "Executed",
    matches: (row, wanted) => row.name.toLowerCase().includes(wanted),
  });
}

/** @type {(counts: Counts) => HTMLElement} */
function pairCard({ pairs }) {
  const all = pairs.reduce((sum, pair) => sum + pair.executed, 0);
  /** @type {Column<Counts["pairs"][0]>[]} */
  const columns = [
    opcodeColumn("Opcode", (row) => row.first),
    opcodeColumn("Then", (row) => row.second),
    shareColumn("Share", pairs, (row) => fraction(row.executed, all)),
    numberColumn("Executed", (row) => row.executed),
  ];
  return card(
    { title: "Opcode pairs", note: "back to back within a function" },
    new Table(pairs, columns, { name: "pairs", sort: "Share" }).node,
  );
}

/** @type {<Row>(rows: Row[], weight: (row: Row) => Weight, whole: Weight) => Column<Row>[]} */
const weightColumns = (rows, weight, whole) => [
  shareColumn("Share", rows, (row) => shareOf(weight(row), whole)),
  numberColumn("Time", (row) => weight(row)[1], duration),
  numberColumn("Samples", (row) => weight(row)[0]),
];

/** @type {(changes: Changes, text: Child) => HTMLElement} */
const filterLink = (changes, text) =>
  link({ ...changes, tab: null }, { title: "Show only these samples" }, text);

/** @type {(sums: Sums) => HTMLElement} */
function flagCard({ scope, groups, total }) {
  const flags = scope.talliedFlags ?? flagRows(groups);
  /** @type {Column<(typeof flags)[0]>[]} */
  const columns = [
    numberColumn("Flag", ([flag]) => flag || null),
    textColumn(
      "Name",
      ([, name]) => name ?? "",
      ([flag, name]) => {
        const text = name ?? muted(flag ? "unnamed" : "no flag set");
        return scope.talliedFlags ? text : filterLink({ flag: flagWord(flag, name) }, text);
      },
    ),
    ...weightColumns(flags, ([, , weight]) => weight, total),
  ];
  return card(
    { title: "Flags", note: "each sample counts for the highest flag that is set" },
    new Table(flags, columns, { name: "flags", sort: "Share" }).node,
  );
}

/** @type {(sums: Sums) => Child[]} */
function labelView({ filter, scope, groups, total }) {
  const labels = labelRows(groups);
  /** @type {(index: number) => Scope["labelCounts"][0]} Counts have no slice, flag or other label. */
  const countOf = (index) =>
    filter.hasRange ||
    filter.flags.length > 0 ||
    filter.labels.some((word) => !word.startsWith(`${data.labels[index][0]}=`))
      ? null
      : scope.labelCounts[index];
  /** @type {(row: (typeof labels)[0]) => number | null} */
  const each = ([index, weight]) => {
    const [count, divides] = countOf(index) ?? [0, false];
    return divides ? weight[1] / count : null;
  };
  const hasCounts = labels.some(([index]) => countOf(index) !== null);
  /** @type {(Column<(typeof labels)[0]> | false)[]} */
  const columns = [
    textColumn("Key", ([index]) => data.labels[index][0]),
    textColumn(
      "Value",
      ([index]) => data.labels[index][1],
      ([index]) => {
        const [key, value] = data.labels[index];
        return answers(scope).label ? filterLink(atLabel(key, labelWord(index)), value) : value;
      },
    ),
    ...weightColumns(labels, ([, weight]) => weight, total),
    hasCounts &&
      numberColumn("Count", ([at]) => countOf(at)?.[0] ?? null, integer, "How often it was set"),
    hasCounts && numberColumn("Each", each, duration, "Its time, divided by that count"),
  ];
  const table = new Table(labels, columns, {
    name: "labels",
    sort: "Share",
    matches: ([index], wanted) => labelWord(index).toLowerCase().includes(wanted),
  });
  const rest =
    `This page has the heaviest ${integer(data.labels.length)} of ` +
    `${counted(data.labelCount, "label")}. For another, export with --label.`;
  return [
    data.labels.length < data.labelCount && element("p", { class: "caveat" }, rest),
    searchableCard("Labels", table),
  ];
}

/** @type {(counters: Counter[]) => HTMLElement} */
function counterCard(counters) {
  /** @type {Column<Counter>[]} */
  const columns = [
    textColumn("Event", (row) => row.name),
    numberColumn("Count", (row) => row.value),
    textColumn(
      "Note",
      (row) => row.note,
      (row) => muted(row.note),
    ),
  ];
  return card(
    { title: "Hardware counters", note: "for whole runs" },
    new Table(counters, columns, { name: "counters", sort: "Count" }).node,
  );
}
