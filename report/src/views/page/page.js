// The tabs, and the start of the page.

/** @type {(title: string, why: string) => HTMLElement} */
const filteredAway = (title, why) =>
  element(
    "section",
    { class: "card" },
    emptyState(title, `${why} `, link(NO_FILTER, {}, "Clear the filters")),
  );

/** @type {(sums: Sums) => Child[]} */
function overview(sums) {
  /** @type {<Row>(title: string, tab: string, table: Table<Row>) => Child} */
  const brief = (title, tab, table) =>
    table.rows.length > 0 && card({ title, tools: [link({ tab }, {}, "Show all")] }, table.node);
  const why =
    sums.scope.hz.asked === 0
      ? "Sampling was off."
      : "No tick found the VM running: the run was too short, paused or idle.";
  return [
    sums.running[0] > 0
      ? new FlameGraph(sums).node
      : card({ title: "Flame graph" }, emptyState("No samples", why)),
    sideBySide(
      380,
      brief("Hottest functions", "functions", functionTable(sums, true)),
      brief("Hottest lines", "lines", lineTable(sums, true)),
      brief("Hottest opcodes", "opcodes", opcodeTable(sums, true)),
    ),
  ];
}

/**
 * @typedef {object} Tab
 * @property {string} name
 * @property {(whole: Sums) => unknown} has Whether a scope has anything for it, with no filter.
 * @property {(sums: Sums) => Child[]} build
 * @property {string} [undivided] Why it has nothing for a range, flag or label, if it has not.
 */

/** @type {Tab[]} */
const TABS = [
  { name: "Overview", has: () => true, build: overview },
  {
    name: "Functions",
    has: (whole) => whole.functions.size,
    build: (sums) => [searchableCard("Functions", functionTable(sums, false))],
  },
  {
    name: "Lines",
    has: (whole) => whole.lines.length,
    build: (sums) => [searchableCard("Lines", lineTable(sums, false))],
  },
  { name: "Source", has: (whole) => whole.functions.size, build: sourceView },
  {
    name: "Opcodes",
    has: (whole) => whole.opcodes.length,
    build: (sums) => [searchableCard("Opcodes", opcodeTable(sums, false))],
  },
  {
    name: "Pairs",
    has: (whole) => whole.counts?.pairs.length,
    build: ({ counts }) => [counts && pairCard(counts)],
    undivided: "Exact counts are totals for a whole VM.",
  },
  {
    name: "Flags",
    has: ({ scope, groups }) => (scope.talliedFlags ?? flagRows(groups)).length > 1,
    build: (sums) => [flagCard(sums)],
  },
  { name: "Labels", has: (whole) => labelRows(whole.groups).length, build: labelView },
  {
    name: "Heap",
    has: (whole) => whole.heap,
    build: ({ heap, scope }) => (heap ? heapView(heap, scope.nanoseconds) : []),
    undivided: "The heap is for a whole VM here. For a range, use opscope gc with --from and --to.",
  },
  {
    name: "Counters",
    has: (whole) => whole.scope.counters.length,
    build: ({ scope }) => [counterCard(scope.counters)],
    undivided: "Counters are totals for a whole run.",
  },
];

/** @type {(tab: Tab, sums: Sums) => Child[]} */
function tabView(tab, sums) {
  const { divides, cpu } = sums.filter;
  if (tab.undivided && divides) return [filteredAway("Not in this selection", tab.undivided)];
  if (!tab.undivided && (divides || cpu) && sums.running[0] === 0) {
    const why = sums.total[0] ? "Every sample that passes is idle." : "No sample passes.";
    return [filteredAway("Nothing matches the filters", why)];
  }
  return tab.build(sums);
}

function start() {
  const filterKey = () => JSON.stringify(FILTER_NAMES.map((name) => address.getAll(name)));
  /** @type {Sums} */
  let sums;
  /** @type {Tab[]} */
  let tabs;
  const currentTab = () =>
    tabs.find(({ name }) => name.toLowerCase() === address.get("tab")) ?? TABS[0];

  furnishVmMenu();
  follow(FILTER_NAMES, () => {
    sums = new Sums(new Filter(address));
    showSummary(sums);
    /** @type {HTMLSelectElement} */ (byId("vm")).selectedIndex = data.scopes.indexOf(sums.scope);
  });
  rebuilt(
    byId("filters"),
    () => sums.scope,
    () => filterControls(sums.scope),
  );
  rebuilt(
    byId("tabs"),
    () => sums.scope,
    () => {
      const whole = sums.filter.divides || sums.filter.cpu ? wholeOf(sums.scope) : sums;
      tabs = TABS.filter((tab) => tab.has(whole));
      return tabs.map((tab) => {
        const node = link({ tab: tab === TABS[0] ? null : tab.name.toLowerCase() }, {}, tab.name);
        follow(["tab"], () => (node.ariaCurrent = tab === currentTab() ? "page" : null));
        return node;
      });
    },
  );
  rebuilt(
    byId("view"),
    () => currentTab().name + filterKey(),
    () => tabView(currentTab(), sums),
  );
  follow(["tab"], () => scrollTo(0, 0));
  // A function that a link opens gets the whole window. A tab stays under the pointer.
  follow(["tab", "function"], () => {
    const isByTab = byId("tabs").contains(document.activeElement);
    if (address.get("tab") === "source" && address.has("function") && !isByTab)
      byId("tabs").scrollIntoView();
  });
  watchAddress();

  const announceTheme = () =>
    document.querySelector(".flame")?.dispatchEvent(new Event("themechange"));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", announceTheme);
  byId("theme").addEventListener("click", () => {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
    announceTheme();
  });
  addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key !== "/" || !(search instanceof HTMLInputElement) || search === event.target)
      return;
    event.preventDefault();
    search.select();
    search.focus();
  });
}

start();
