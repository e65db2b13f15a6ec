// The tables of functions, lines, opcodes, flags and counters. A brief one is for the overview.

const BRIEF = { page: 8, brief: true };

/** @type {(scope: Scope, brief: boolean) => Table<FunctionRow>} */
function functionTable(scope, brief) {
  const rows = scope.functions;
  const whole = scope.states.running;
  const sampled = whole[0] > 0;
  /** @type {(row: FunctionRow) => FunctionInfo} */
  const info = (row) => data.functions[row.function];
  /** @type {(row: FunctionRow) => string} */
  const colour = (row) => KINDS[info(row).kind].colour;
  /** @type {(row: FunctionRow) => Child} */
  const name = (row) =>
    element(
      "span",
      {},
      functionLink(row.function),
      brief && muted(withoutFolders(placeName(info(row)))),
    );
  /** @type {(Column<FunctionRow> | false)[]} */
  const columns = [
    textColumn("Function", (row) => info(row).name, name),
    !brief &&
      textColumn(
        "Defined at",
        (row) => placeName(info(row)),
        (row) => element("bdi", { class: "muted" }, placeName(info(row))),
      ),
    sampled &&
      shareColumn("Self", rows, (row) => shareOf(row.self, whole), {
        colour,
        hint: "In the function itself",
      }),
    sampled && !brief && numberColumn("Self time", (row) => row.self[1], duration),
    sampled && !brief && numberColumn("Self samples", (row) => row.self[0]),
    sampled &&
      !brief &&
      shareColumn("Total", rows, (row) => shareOf(row.total, whole), {
        colour,
        hint: "With all that it calls",
      }),
    sampled && !brief && numberColumn("Total time", (row) => row.total[1], duration),
    sampled && !brief && numberColumn("Total samples", (row) => row.total[0]),
    !brief &&
      scope.states.waiting[0] > 0 &&
      numberColumn("Waiting", (row) => row.waiting[1], duration, "Self time blocked in a call"),
    !brief && scope.executed !== null && numberColumn("Calls", (row) => row.calls),
    scope.executed !== null &&
      !(brief && sampled) &&
      numberColumn("Executed", (row) => row.executed, integer, "Instructions executed"),
  ];
  return new Table(rows, columns, { sort: sampled ? "Self" : "Executed", ...(brief && BRIEF) });
}

/** @type {(scope: Scope, brief: boolean) => Table<LineRow>} */
function lineTable(scope, brief) {
  /** @type {(Column<LineRow> | false)[]} */
  const columns = [
    textColumn("Line", placeOrder, placeLink),
    shareColumn("Share", scope.lines, (row) => shareOf(row.weight, scope.states.running), {
      hint: "With the native code that the line calls",
    }),
    !brief && numberColumn("Time", (row) => row.weight[1], duration),
    !brief && numberColumn("Samples", (row) => row.weight[0]),
    !brief && numberColumn("Host", (row) => row.host[1], duration, "The part in native code"),
    !brief &&
      scope.states.waiting[0] > 0 &&
      numberColumn("Waiting", (row) => row.waiting[1], duration, "The part blocked in a call"),
  ];
  return new Table(scope.lines, columns, { sort: "Share", ...(brief && BRIEF) });
}

/** @type {(column: Column<OpcodeRow>) => Column<OpcodeRow>} */
const roughWherePatched = (column) => ({
  ...column,
  cell: (row) => element("span", {}, row.patched && "~", column.cell(row)),
});

/** @type {(scope: Scope, brief: boolean) => Table<OpcodeRow>} */
function opcodeTable(scope, brief) {
  const { total, vm } = scope.states;
  const sampled = total[0] > 0;
  const hasCounts = scope.executed !== null;
  const full = sampled && !brief;
  /** @type {(Column<OpcodeRow> | false)[]} */
  const columns = [
    textColumn(
      "Opcode",
      (row) => row.name,
      (row) => element("span", { class: "code" }, row.name),
    ),
    sampled &&
      shareColumn("Of VM", scope.opcodes, (row) => shareOf(row.weight, vm), {
        hint: "Of the time that is neither host nor idle",
      }),
    full && numberColumn("Of all", (row) => shareOf(row.weight, total), percent),
    full && numberColumn("Time", (row) => row.weight[1], duration),
    full && numberColumn("Samples", (row) => row.weight[0]),
    full &&
      numberColumn(
        "In helpers",
        (row) => row.helper[0],
        integer,
        "Samples in the runtime's work for this opcode",
      ),
    full &&
      numberColumn(
        "Of own",
        (row) => shareOf(row.helper, row.weight),
        percent,
        "The helpers' share of this opcode's time",
      ),
    hasCounts &&
      !(brief && sampled) &&
      roughWherePatched(numberColumn("Executed", (row) => row.executed)),
    hasCounts &&
      full &&
      roughWherePatched(
        numberColumn(
          "Each",
          (row) => row.nanosecondsEach,
          duration,
          "An estimate of the time per execution",
        ),
      ),
  ];
  return new Table(scope.opcodes, columns, {
    sort: sampled ? "Of VM" : "Executed",
    ...(brief && BRIEF),
  });
}

/** @type {(scope: Scope) => HTMLElement} */
function pairCard({ pairs }) {
  const all = pairs.reduce((sum, pair) => sum + pair.executed, 0);
  /** @type {Column<Scope["pairs"][0]>[]} */
  const columns = [
    textColumn(
      "Opcode",
      (row) => row.first,
      (row) => element("span", { class: "code" }, row.first),
    ),
    textColumn(
      "Then",
      (row) => row.second,
      (row) => element("span", { class: "code" }, row.second),
    ),
    shareColumn("Share", pairs, (row) => fraction(row.executed, all)),
    numberColumn("Executed", (row) => row.executed),
  ];
  return card(
    { title: "Opcode pairs", note: "back to back within a function" },
    new Table(pairs, columns, { sort: "Share" }).node,
  );
}

/** @type {(scope: Scope) => HTMLElement} */
function flagCard({ flags, states }) {
  /** @type {Column<Scope["flags"][0]>[]} */
  const columns = [
    numberColumn("Flag", (row) => row.flag || null),
    textColumn(
      "Name",
      (row) => row.name ?? "",
      (row) => row.name ?? muted(row.flag ? "unnamed" : "no flag set"),
    ),
    shareColumn("Share", flags, (row) => shareOf(row.weight, states.total)),
    numberColumn("Time", (row) => row.weight[1], duration),
    numberColumn("Samples", (row) => row.weight[0]),
  ];
  return card(
    { title: "Flags", note: "each sample counts for the highest flag that is set" },
    new Table(flags, columns, { sort: "Share" }).node,
  );
}

/** @type {() => HTMLElement} */
function counterCard() {
  /** @type {Column<Counter>[]} */
  const columns = [
    textColumn("Event", (row) => row.name),
    numberColumn("Count", (row) => row.value),
    textColumn(
      "Note",
      (row) => row.note,
      (row) => element("span", { class: "muted wrapped" }, row.note),
    ),
  ];
  return card(
    { title: "Hardware counters", note: "for the whole recording" },
    new Table(data.counters, columns, { sort: "Count" }).node,
  );
}

/**
 * A card whose table has a filter.
 * @template Row
 * @param {string} title
 * @param {Table<Row>} table
 * @param {(row: Row, query: string) => boolean} matches
 * @returns {HTMLElement}
 */
function filteredCard(title, table, matches) {
  const { rows } = table;
  const search = searchBox(`Filter ${title.toLowerCase()}  /`);
  search.addEventListener("input", () =>
    table.show(rows.filter((row) => matches(row, search.value.trim().toLowerCase()))),
  );
  return card({ title, note: integer(rows.length), tools: [search] }, table.node);
}
