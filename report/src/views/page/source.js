// One function: its callers and callees, and its source and bytecode shaded by heat.

/** @typedef {{weight: Weight, executed: number | null, function: number}} Warmth */

/** The figures of some lines or instructions, as the first cells of a listing's rows. */
class Gutter {
  /**
   * @param {Scope} scope
   * @param {FunctionRow[]} rows
   * @param {"lines" | "instructions"} part
   */
  constructor(scope, rows, part) {
    /** @type {Map<number, Warmth>} */
    this.places = new Map();
    for (const row of rows) {
      for (const [place, weight, executed] of row[part]) {
        const before = this.places.get(place);
        this.places.set(place, {
          weight: plus(before?.weight ?? [0, 0], weight),
          executed:
            executed === null ? (before?.executed ?? null) : executed + (before?.executed ?? 0),
          function: before && before.weight[1] >= weight[1] ? before.function : row.function,
        });
      }
    }
    const all = [...this.places.values()];
    this.whole = scope.states.running;
    this.sampled = this.whole[0] > 0;
    this.counted = scope.executed !== null;
    this.countsTitle = part === "lines" ? "Entered" : "Executed";
    this.hottest = largest(all, (place) => this.heat(place));
    this.executedWidth = Math.max(8, integer(largest(all, (place) => place.executed ?? 0)).length);
  }

  /** @param {Warmth} place */
  heat(place) {
    return this.sampled ? measure(place.weight) : (place.executed ?? 0);
  }

  /** @type {(share: string, executed: string) => Child[]} */
  cells(share, executed) {
    return [this.sampled && cell(share, 6), this.counted && cell(executed, this.executedWidth)];
  }

  /** @type {(...rest: Child[]) => HTMLElement} */
  heading(...rest) {
    return element("div", { class: "row" }, ...this.cells("Time", this.countsTitle), ...rest);
  }

  /** @type {(at: number, ...rest: Child[]) => HTMLElement} */
  row(at, ...rest) {
    const place = this.places.get(at);
    const hit = place && place.weight[0] > 0 ? place.weight : null;
    const executed = place?.executed ?? null;
    const cells = this.cells(
      hit ? percent(shareOf(hit, this.whole)) : "",
      executed === null ? "" : integer(executed),
    );
    const warmth = place ? fraction(this.heat(place), this.hottest) ** 0.75 : 0;
    const style = `--warmth: ${warmth.toFixed(3)}`;
    return element(
      "div",
      {
        class: warmth > 0 ? "row warm" : "row",
        style,
        title: hit ? describe(hit, this.whole) : "",
      },
      ...cells,
      ...rest,
    );
  }
}

/** @type {(text: string, width: number, kind?: string) => HTMLElement} */
const cell = (text, width, kind = "cell") =>
  element("span", { class: kind, style: `--width: ${width}` }, text);

/** @type {(scope: Scope, id: number) => HTMLElement} */
function subjectCard(scope, id) {
  const info = data.functions[id];
  const whole = scope.states.running;
  const row = scope.functions.find((row) => row.function === id);
  /** @type {(label: string, side: "callers" | "callees") => Child[]} */
  const neighbours = (label, side) => {
    const found = treeOf(scope).neighbours(id, side);
    const links = found
      .slice(0, 12)
      .flatMap(([other, breadth]) => [
        functionLink(other),
        muted(percent(fraction(breadth, measure(whole)))),
      ]);
    return [
      element("dt", {}, label),
      element("dd", { class: "clipped" }, ...(found.length ? links : [muted("–")])),
    ];
  };
  /** @type {(label: string, value: string) => HTMLElement} */
  const figure = (label, value) => element("span", {}, label, element("b", {}, value));
  const figures = element("span", { class: "legend" });
  if (row && row.calls !== null) figures.append(figure("Calls", integer(row.calls)));
  if (row && whole[0] > 0)
    figures.append(
      figure("Self", describe(row.self, whole)),
      figure("Total", describe(row.total, whole)),
    );
  return card(
    { title: info.name, note: placeName(info), class: "subject", tools: [figures] },
    whole[0] > 0 &&
      element(
        "dl",
        { class: "neighbours" },
        ...neighbours("Callers", "callers"),
        ...neighbours("Callees", "callees"),
      ),
  );
}

/** The functions to choose from, which keep their filter and position from one choice to the next. */
class Sidebar {
  /** @param {Scope} scope */
  constructor(scope) {
    this.scope = scope;
    this.search = searchBox("Filter functions  /");
    this.search.addEventListener("input", () => this.show(this.current));
    this.current = -1;
    this.scrolled = 0;
    this.node = card(
      {
        title: "Functions",
        note: scope.states.running[0] ? "by self time" : "by instructions",
        class: "sidebar",
      },
      this.search,
      element("div"),
    );
  }

  /** @param {number} current */
  show(current) {
    this.current = current;
    const whole = this.scope.states.running;
    const rows = this.scope.functions.filter((row) =>
      matchesFunction(data.functions[row.function], this.search.value.trim()),
    );
    const listing = new Listing(rows.length, (index) => {
      const { function: id, self, executed } = rows[index];
      const info = data.functions[id];
      const name = element(
        "span",
        { class: "clipped" },
        swatch(KINDS[info.kind].colour),
        info.name,
      );
      const figure = muted(whole[0] ? percent(shareOf(self, whole)) : compact(executed ?? 0));
      const link = element(
        "a",
        { class: "row", href: sourceAddress(id), title: `${info.name} ${placeName(info)}` },
        name,
        figure,
      );
      if (id === current) link.setAttribute("aria-current", "true");
      return link;
    });
    this.node.lastChild?.replaceWith(listing.node);
    listing.node.scrollTop = this.scrolled;
    const index = rows.findIndex((row) => row.function === current);
    listing.reveal(index, index);
    listing.node.addEventListener("scroll", () => (this.scrolled = listing.node.scrollTop));
  }
}

/**
 * The whole file of function `id`, with the heat of all the functions in it.
 * @param {Scope} scope
 * @param {number} id
 * @param {(line: number) => void} choose
 * @returns {Listing | null}
 */
function sourceListing(scope, id, choose) {
  const info = data.functions[id];
  if (info.source === null) return null;
  const lines = data.sources[info.source];
  /** @type {(other: FunctionInfo) => boolean} */
  const inFile = (other) => other.source === info.source && other.file === info.file;
  const gutter = new Gutter(
    scope,
    scope.functions.filter((row) => inFile(data.functions[row.function])),
    "lines",
  );
  const own = new Set(info.instructions.map(([, line]) => line));
  const width = Math.max(4, String(lines.length).length);
  /** @type {(index: number) => HTMLElement} */
  const build = (index) => {
    const line = index + 1;
    const text = lines[index].length > 2000 ? `${lines[index].slice(0, 2000)}…` : lines[index];
    const row = gutter.row(line, cell(String(line), width), element("span", {}, text));
    const other = gutter.places.get(line)?.function;
    row.classList.toggle(
      "outside",
      line < info.line || (info.lastLine > 0 && line > info.lastLine),
    );
    row.classList.toggle("linked", own.has(line) || other !== undefined);
    row.addEventListener("click", () => {
      if (!getSelection()?.isCollapsed) return;
      if (own.has(line)) choose(line);
      else if (other !== undefined) location.hash = sourceAddress(other, line);
    });
    return row;
  };
  return new Listing(lines.length, build, gutter.heading(cell("Line", width)));
}

/**
 * @param {Scope} scope
 * @param {number} id
 * @param {(line: number) => void} choose
 * @returns {Listing | null}
 */
function bytecodeListing(scope, id, choose) {
  const { instructions } = data.functions[id];
  if (instructions.length === 0) return null;
  const gutter = new Gutter(
    scope,
    scope.functions.filter((row) => row.function === id),
    "instructions",
  );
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
    row.addEventListener("click", () => line > 0 && choose(line));
    return row;
  };
  return new Listing(
    instructions.length,
    build,
    gutter.heading(...cells("Line", "Offset", "Opcode")),
  );
}

/**
 * Fills `view` with function `id`, at `line` if that is not 0.
 * @param {HTMLElement} view
 * @param {Sidebar} sidebar
 * @param {number} id
 * @param {number} line
 */
function showSource(view, sidebar, id, line) {
  const { scope } = sidebar;
  const info = data.functions[id];
  /** @type {(line: number) => void} */
  const choose = (line) => {
    source?.choose((index) => index + 1 === line);
    source?.reveal(line - 1, line - 1);
    bytecode?.choose((index) => info.instructions[index][1] === line);
    const lines = info.instructions.map((instruction) => instruction[1]);
    bytecode?.reveal(lines.indexOf(line), lines.lastIndexOf(line));
  };
  const source = sourceListing(scope, id, choose);
  const bytecode = bytecodeListing(scope, id, choose);
  const why =
    info.kind !== "code"
      ? "This is no script code. Its time shows at the lines that call it."
      : info.instructions.some(([, line]) => line > 0)
        ? "The recording does not hold this function's text."
        : "This function has no line information.";
  view.replaceChildren(
    element(
      "div",
      { class: "workbench" },
      sidebar.node,
      subjectCard(scope, id),
      card(
        {
          title: "Source",
          note: scope.states.running[0] ? "a line's time includes its native calls" : "",
        },
        source?.node ?? emptyState("No source", info.omission ?? why),
      ),
      card(
        {
          title: "Bytecode",
          note: bytecode ? counted(info.instructions.length, "instruction") : "",
        },
        bytecode?.node ?? emptyState("No bytecode", ""),
      ),
    ),
  );
  sidebar.show(id);
  source?.scrollTo(info.line - 1, 2);
  const row = scope.functions.find((row) => row.function === id);
  const hottest = row?.lines.reduce(
    (a, b) => (measure(b[1]) > measure(a[1]) ? b : a),
    /** @type {Heat} */ ([0, [0, 0], null]),
  );
  if (line || hottest?.[0]) choose(line || (hottest?.[0] ?? 0));
}
