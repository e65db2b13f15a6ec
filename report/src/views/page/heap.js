// What the collector did.

/**
 * @template {Allocations} Row
 * @param {string} title
 * @param {Heap} heap
 * @param {Row[]} rows
 * @param {Column<Row>} subject
 * @param {Column<Row>[]} more
 * @returns {HTMLElement | false}
 */
function allocationCard(title, heap, rows, subject, ...more) {
  if (rows.length === 0) return false;
  /** @type {Column<Row>[]} */
  const columns = [
    subject,
    shareColumn("Share", rows, (row) => fraction(row.bytes, heap.all?.bytes ?? 0), {
      hint: "Of all bytes allocated",
    }),
    numberColumn("Bytes", (row) => row.bytes, bytes),
    numberColumn("Objects", (row) => row.allocated),
    ...more,
    numberColumn("Live bytes", (row) => row.liveBytes, bytes, "Not yet freed at the end"),
    minor(numberColumn("Live objects", (row) => row.live, integer, "Not yet freed at the end")),
  ];
  const name = title.toLowerCase().replace(" ", "-");
  return card({ title }, new Table(rows, columns, { name, sort: "Share", page: 10 }).node);
}

/** @type {(title: string, heap: Heap, rows: KindRow[]) => HTMLElement | false} */
const kindCard = (title, heap, rows) =>
  allocationCard(
    title,
    heap,
    rows,
    textColumn("Name", (row) => row.name),
    numberColumn("Survived", (row) => row.survived, percent, "Lived through a collection"),
    numberColumn(
      "Promoted",
      (row) => row.promoted,
      percent,
      "Went from the young generation to the old",
    ),
  );

/** @type {(heap: Heap, end: number) => HTMLElement} */
function sizeCard({ peak, final, all, collections: { minor, major }, heaps, sizes }, end) {
  const figures = figureList([
    peak === null ? null : [sizes.length > 1 ? "Largest peak" : "Peak", bytes(peak)],
    final === null ? null : ["At the end", bytes(final)],
    all && ["Allocated", bytes(all.bytes), counted(all.allocated, "object")],
    all && all.survived !== null ? ["Survived", percent(all.survived)] : null,
    ["Collections", integer(minor + major), `${integer(minor)} minor, ${integer(major)} major`],
  ]);
  const body = sizes.some(({ points }) => points.length > 0)
    ? timeChart("Heap size over time", sizes, end, bytes, "area")
    : emptyState("No heap sizes", "The VM gave none.");
  const which = sizes.length < heaps ? `of the ${sizes.length} largest heaps` : "VM";
  return card(
    { title: "Heap", note: heaps > 1 ? `bytes in use, a line for each ${which}` : "bytes in use" },
    figures,
    body,
  );
}

/** @type {(heap: Heap, end: number) => HTMLElement} */
function pauseCard({ pauses, pauseTimes }, end) {
  if (!pauses)
    return card({ title: "Pauses" }, emptyState("No pauses", "The collector never ran."));
  const kept = pauseTimes.reduce((sum, { points }) => sum + points.length, 0);
  return card(
    { title: "Pauses", note: kept < pauses.count ? "the longest of each stretch of time" : "" },
    figureList([
      ["Total", duration(pauses.total), counted(pauses.count, "pause")],
      ["Median", duration(pauses.median)],
      ["p99", duration(pauses.p99)],
      ["Longest", duration(pauses.longest)],
    ]),
    timeChart("Pauses over time", pauseTimes, end, duration, "spikes"),
  );
}

/** @type {(heap: Heap) => HTMLElement} */
function lifetimeCard({ lifetimes }) {
  if (lifetimes.length === 0)
    return card({ title: "Lifetimes" }, emptyState("No lifetimes", "The trace saw no object die."));
  const bars = lifetimes.map(([under, value]) => ({
    label: `<${compact(under)}`,
    title: `Lived under ${integer(under)} allocations`,
    value,
  }));
  return card(
    { title: "Lifetimes", note: "freed objects, by the allocations that they lived through" },
    histogram("Lifetimes", bars),
  );
}

/** @type {(heap: Heap, end: number) => Child[]} Its charts reach at least to the time `end`. */
const heapView = (heap, end) => [
  sizeCard(heap, end),
  sideBySide(420, pauseCard(heap, end), lifetimeCard(heap)),
  allocationCard("Allocation sites", heap, heap.sites, textColumn("Line", placeOrder, placeLink)),
  kindCard("Types", heap, heap.types),
  kindCard("Kinds", heap, heap.kinds),
];
