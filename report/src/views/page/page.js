// The header, the tabs, and the address that says which is in sight.

/** @type {(scope: Scope) => HTMLElement | null} */
function stateSplit({ states }) {
  if (states.total[0] === 0) return null;
  const waiting = states.hostWaiting;
  /** @type {Weight} */
  const working = [states.host[0] - waiting[0], states.host[1] - waiting[1]];
  /** @type {[string, string, Weight][]} */
  const parts = [
    ["Interpreter", "interpreter", states.interpreter],
    ["JIT", "jit", states.jit],
    ["Helper", "helper", states.helper],
    [waiting[0] ? "Host, working" : "Host", "host", working],
    ["Host, waiting", "waiting", waiting],
    ["Idle", "idle", states.idle],
  ];
  const bar = element("div", { class: "split-bar" });
  const legend = element("div", { class: "legend" });
  for (const [label, state, weight] of parts.filter(([, , weight]) => weight[0] > 0)) {
    const [share, title, colour] = [
      shareOf(weight, states.total),
      `${label}: ${describe(weight, states.total)}`,
      `var(--${state})`,
    ];
    bar.append(element("span", { title, style: `flex: ${share * 1000}; background: ${colour}` }));
    legend.append(
      element("span", { title }, swatch(colour), label, element("b", {}, percent(share))),
    );
  }
  return element("div", { class: "split" }, bar, legend);
}

/** @type {(scope: Scope) => Child[]} */
function summary(scope) {
  const { asked, achieved, byHand } = data.hz;
  const { total, waiting, hostWaiting, preempted } = scope.states;
  const kindOfRate = byHand ? "ticked by hand" : "mean of mixed rates";
  const figures = figureList([
    ["Duration", duration(data.nanoseconds)],
    data.cpuNanoseconds === null ? null : ["CPU time", duration(data.cpuNanoseconds)],
    // The bar below shows waiting in host code only.
    waiting[0] > hostWaiting[0] ? ["Waiting", percent(shareOf(waiting, total))] : null,
    preempted[0] ? ["Preempted", percent(shareOf(preempted, total))] : null,
    [
      "Samples",
      integer(scope.states.total[0]),
      scope.missed ? `${integer(scope.missed)} missed` : "",
    ],
    asked === 0 ? ["Sampling", "off"] : null,
    achieved === null
      ? null
      : ["Rate", hertz(achieved), asked ? `of ${hertz(asked)}` : kindOfRate],
    scope.executed === null ? null : ["Instructions", compact(scope.executed)],
    scope.heap?.peak ? ["Peak heap", bytes(scope.heap.peak)] : null,
  ]);
  return [
    figures,
    stateSplit(scope),
    ...scope.caveats.map((caveat) => element("p", { class: "caveat" }, caveat)),
  ];
}

/** @type {(scope: Scope) => Child[]} */
function overview(scope) {
  /** @type {<Row>(title: string, tab: string, table: Table<Row>) => Child} */
  const brief = (title, tab, table) =>
    table.rows.length > 0 &&
    card({ title, tools: [element("a", { href: `#${tab}` }, "Show all")] }, table.node);
  const why =
    data.hz.asked === 0
      ? "Sampling was off."
      : "No tick found the VM running: the run was too short, paused or idle.";
  return [
    scope.states.running[0] > 0
      ? new FlameGraph(scope).node
      : card({ title: "Flame graph" }, emptyState("No samples", why)),
    sideBySide(
      340,
      brief("Hottest functions", "functions", functionTable(scope, true)),
      brief("Hottest lines", "lines", lineTable(scope, true)),
      brief("Hottest opcodes", "opcodes", opcodeTable(scope, true)),
    ),
  ];
}

/**
 * A tab is there when the scope has something for it. The source tab has no `build`, as what it
 * shows depends on the address.
 * @type {{name: string, has: (scope: Scope) => unknown, build?: (scope: Scope) => Child[]}[]}
 */
const TABS = [
  { name: "Overview", has: () => true, build: overview },
  {
    name: "Functions",
    has: (scope) => scope.functions.length,
    build: (scope) => [
      filteredCard("Functions", functionTable(scope, false), (row, query) =>
        matchesFunction(data.functions[row.function], query),
      ),
    ],
  },
  {
    name: "Lines",
    has: (scope) => scope.lines.length,
    build: (scope) => [
      filteredCard("Lines", lineTable(scope, false), (row, query) =>
        row.label.toLowerCase().includes(query),
      ),
    ],
  },
  { name: "Source", has: (scope) => scope.functions.length },
  {
    name: "Opcodes",
    has: (scope) => scope.opcodes.length,
    build: (scope) => [
      filteredCard("Opcodes", opcodeTable(scope, false), (row, query) =>
        row.name.toLowerCase().includes(query),
      ),
    ],
  },
  { name: "Pairs", has: (scope) => scope.pairs.length, build: (scope) => [pairCard(scope)] },
  { name: "Flags", has: (scope) => scope.flags.length, build: (scope) => [flagCard(scope)] },
  {
    name: "Heap",
    has: (scope) => scope.heap,
    build: (scope) => (scope.heap ? heapView(scope.heap) : []),
  },
  { name: "Counters", has: () => data.counters.length, build: () => [counterCard()] },
];

/** The views of one scope. They are kept, so that going back finds the same zoom, search and order. */
class Views {
  /** @param {Scope} scope */
  constructor(scope) {
    this.scope = scope;
    this.tabs = TABS.filter((tab) => tab.has(scope));
    /** @type {Map<string, (Node | string)[]>} */
    this.built = new Map();
    this.sidebar = new Sidebar(scope);
  }

  /** Shows what the address names: `#TAB`, or `#source/FUNCTION/LINE`. */
  show() {
    const { scope, sidebar } = this;
    const [name, id, line] = location.hash.slice(1).split("/");
    const current = this.tabs.find((tab) => tab.name.toLowerCase() === name) ?? TABS[0];
    const links = this.tabs.map((tab) =>
      element(
        "a",
        { href: `#${tab.name.toLowerCase()}`, ...(tab === current && { "aria-current": "page" }) },
        tab.name,
      ),
    );
    hideTooltip();
    byId("summary").replaceChildren(...present(summary(scope)));
    byId("tabs").replaceChildren(...links);
    if (current.build) {
      const nodes = this.built.get(current.name) ?? present(current.build(scope));
      this.built.set(current.name, nodes);
      byId("view").replaceChildren(...nodes);
    } else {
      const hottest =
        scope.functions.find((row) => data.functions[row.function].kind === "code") ??
        scope.functions[0];
      const chosen =
        [Number(id), sidebar.current].find((id) => data.functions[id]) ?? hottest.function;
      showSource(byId("view"), sidebar, chosen, Number(line) || 0);
    }
  }
}

function start() {
  document.title = `${data.program} · opscope`;
  byId("title").textContent = data.program;
  if (data.started) {
    const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
    byId("subtitle").textContent = format.format(data.started);
  }

  const views = data.scopes.map((scope) => new Views(scope));
  const vm = /** @type {HTMLSelectElement} */ (byId("vm"));
  for (const scope of data.scopes) vm.append(element("option", {}, scope.name));
  vm.hidden = views.length < 2;
  const show = () => views[vm.selectedIndex].show();
  vm.addEventListener("change", show);
  addEventListener("hashchange", () => {
    show();
    scrollTo(0, 0);
  });

  const announceTheme = () => dispatchEvent(new Event("themechange"));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", announceTheme);
  byId("theme").addEventListener("click", () => {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
    announceTheme();
  });
  addEventListener("keydown", (event) => {
    const search = document.querySelector("input");
    if (event.key !== "/" || !search || search === document.activeElement) return;
    event.preventDefault();
    search.select();
    search.focus();
  });
  show();
}

start();
