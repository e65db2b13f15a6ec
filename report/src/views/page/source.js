// One function's source and bytecode, shaded by heat, beside a list of the others.

/** @type {(sums: Sums) => number | undefined} The address's function, or else the hottest script. */
function shownFunction({ functions }) {
  if (address.has("function")) return functionAt(address);
  const ids = [...functions.keys()];
  return ids.find((id) => data.functions[id].kind === "code") ?? ids[0];
}

/** @type {(sums: Sums) => HTMLElement} The functions to choose from. */
function sidebar(sums) {
  const { running, counts } = sums;
  /** @type {[note: string, figure: (row: FunctionRow) => string]} */
  const [note, figure] = running[0]
    ? ["by self time", (row) => percent(shareOf(row.self, running))]
    : counts
      ? ["by instructions", (row) => compact(row.counts?.executed ?? 0)]
      : ["by bytes allocated", (row) => bytes(row.allocated)];
  /** @type {(row: FunctionRow) => HTMLElement} */
  const build = (row) => {
    const id = row.function;
    const name = element(
      "span",
      { class: "clipped" },
      swatch(KINDS[data.functions[id].kind].colour),
      NAMES[id].name,
    );
    const place = NAMES[id].isShared && element("bdi", { class: "muted clipped" }, shortPlace(id));
    const attributes = { class: "row", title: functionTitle(id), tabindex: -1 };
    return link(atSource(id), attributes, name, place, muted(figure(row)));
  };
  const list = rebuilt(
    element("div", { class: "fill" }),
    () => query("source.search"),
    () => {
      const wanted = query("source.search");
      const rows = [...sums.functions.values()].filter((it) =>
        matchesFunction(it.function, wanted),
      );
      const listing = new Listing("sidebar", rows.length, (index) => build(rows[index]));
      rove(listing.node);
      follow(["function"], () => {
        const id = shownFunction(sums);
        const current = rows.findIndex((row) => row.function === id);
        listing.choose((index) => index === current);
        listing.reveal(current, current);
        const stop = listing.rows.has(current) ? current : 0;
        for (const [index, row] of listing.rows) row.tabIndex = index === stop ? 0 : -1;
      });
      return [rows.length > 0 ? listing.node : emptyState("Nothing matches")];
    },
  );
  const search = searchBox("Filter functions", "source.search");
  return card({ title: "Functions", note, class: "sidebar" }, search, list);
}

/** @type {(id: number, line: number) => void} Choosing a line is no step for Back to undo. */
const chooseLine = (id, line) => go(atSource(id, line), { replaces: true });

/**
 * The whole file of function `id`, with the figures of all the functions in it.
 * @type {(id: number, gutter: Gutter, rows: FunctionRow[]) => Listing | null}
 */
function sourceListing(id, gutter, rows) {
  const info = data.functions[id];
  if (info.source === null) return null;
  const lines = data.sources[info.source];
  /** @type {Map<number, number>} The function that a click on each line opens. */
  const owners = new Map();
  for (const owner of [id, ...rows.map((row) => row.function)])
    for (const [, line] of data.functions[owner].instructions) entry(owners, line, () => owner);
  const width = Math.max(4, String(lines.length).length);
  /** @type {(index: number) => HTMLElement} */
  const build = (index) => {
    const [line, owner] = [index + 1, owners.get(index + 1)];
    const text = lines[index].length > 2000 ? `${lines[index].slice(0, 2000)}…` : lines[index];
    const row = gutter.row(line, cell(String(line), width), element("span", {}, text));
    const isOutside = line < info.line || (info.lastLine > 0 && line > info.lastLine);
    row.classList.toggle("outside", isOutside);
    row.classList.toggle("linked", owner !== undefined);
    row.addEventListener("click", () => {
      if (owner === undefined || !getSelection()?.isCollapsed) return;
      go(atSource(owner, line), { replaces: owner === id });
    });
    return row;
  };
  return new Listing("source", lines.length, build, gutter.heading(cell("Line", width)));
}

/** @type {(id: number, gutter: Gutter) => Listing | null} */
function bytecodeListing(id, gutter) {
  const { instructions } = data.functions[id];
  if (instructions.length === 0) return null;
  const offsetWidth = Math.max(6, String(largest(instructions, ([offset]) => offset)).length);
  const lineWidth = Math.max(4, String(largest(instructions, ([, line]) => line)).length);
  const nameWidth = Math.max(
    6,
    largest(instructions, ([, , name]) => name.length),
  );
  /** @type {(line: string, offset: string, name: string) => Child[]} */
  const cells = (line, offset, name) => [
    cell(line, lineWidth),
    cell(offset, offsetWidth),
    cell(name, nameWidth, "mnemonic"),
  ];
  /** @type {(index: number) => HTMLElement} */
  const build = (index) => {
    const [offset, line, name, operands] = instructions[index];
    const starts = line > 0 && line !== instructions[index - 1]?.[1];
    const row = gutter.row(
      index,
      ...cells(starts ? String(line) : "", String(offset), name),
      element("span", {}, operands),
    );
    row.classList.toggle("linked", line > 0);
    row.addEventListener("click", () => line > 0 && chooseLine(id, line));
    return row;
  };
  const heading = gutter.heading(...cells("Line", "Offset", "Opcode"));
  return new Listing("bytecode", instructions.length, build, heading);
}

/** @type {(info: FunctionInfo) => string} */
function whyNoSource({ omission, kind, instructions }) {
  if (omission) return omission;
  if (kind !== "code") return "This is no script code. Its time shows at the lines that call it.";
  return instructions.some(([, line]) => line > 0)
    ? "The recording does not hold this function's text."
    : "This function has no line information.";
}

/** @type {(sums: Sums, id: number) => HTMLElement} The source and bytecode, at the address's line. */
function codeCards(sums, id) {
  const info = data.functions[id];
  const lines = info.instructions.map(([, line]) => line);
  const ownLines = [...new Set(lines)].filter((line) => line > 0).sort((a, b) => a - b);
  const inText = [...sums.functions.values()].filter(
    (row) => data.functions[row.function].text === info.text,
  );
  const gutter = lineGutter(sums, inText);
  const source = sourceListing(id, gutter, inText);
  const bytecode = bytecodeListing(id, instructionGutter(sums, sums.functions.get(id)));
  const chosen = () => Number(address.get("line")) || gutter.hottest(ownLines);

  follow([], () => source?.scrollTo(info.line - 1, 2));
  follow(["line"], () => {
    const line = chosen();
    if (!line) return;
    source?.choose((index) => index + 1 === line);
    source?.reveal(line - 1, line - 1);
    bytecode?.choose((index) => lines[index] === line);
    if (lines.includes(line)) bytecode?.reveal(lines.indexOf(line), lines.lastIndexOf(line));
  });
  if (source) source.node.tabIndex = 0;
  source?.node.addEventListener("keydown", (event) => {
    if (event.altKey || (event.key !== "ArrowUp" && event.key !== "ArrowDown")) return;
    const line = chosen();
    const next =
      event.key === "ArrowUp"
        ? ownLines.filter((other) => other < line).pop()
        : ownLines.find((other) => other > line);
    if (next === undefined) return;
    event.preventDefault();
    chooseLine(id, next);
  });

  const note = sums.tellsLineTotals
    ? "Time includes native calls, and Total all calls"
    : "Time includes native calls; Total needs all VMs and no filter";
  return element(
    "div",
    { class: "code-cards" },
    card(
      { title: "Source", note: source && sums.running[0] ? note : "" },
      source?.node ?? emptyState("No source", whyNoSource(info)),
    ),
    bytecode &&
      card({ title: "Bytecode", note: counted(lines.length, "instruction") }, bytecode.node),
  );
}

/** @type {(sums: Sums) => Child[]} */
function sourceView(sums) {
  const subject = rebuilt(
    element("div", { class: "desk" }),
    () => shownFunction(sums),
    () => {
      const id = shownFunction(sums);
      if (id !== undefined) return [...subjectCards(sums, id), codeCards(sums, id)];
      const why = `This page has no function ${address.get("function")}. Choose one from the list.`;
      return [card({ title: "Source" }, emptyState("No such function", why))];
    },
  );
  return [element("div", { class: "workbench" }, subject, sidebar(sums))];
}
