// A function's figures, with all its callers and callees.

/** @type {(sums: Sums, row: FunctionRow, side: "callers" | "callees") => HTMLElement} */
function callCard(sums, { function: id, total }, side) {
  const calls = sums.calls(id, side);
  const [noun, title] = side === "callers" ? ["Caller", "Callers"] : ["Callee", "Callees"];
  if (calls.length === 0) return card({ title, note: "none in these samples", class: "calls" });
  /** @type {Column<CallRow>[]} */
  const columns = [
    textColumn(
      noun,
      (call) => NAMES[call.function].name,
      (call) => placedFunctionLink(call.function, side === "callers" ? call.line : 0),
    ),
    {
      title: "Called at",
      hint: "The caller's line that makes most of these calls",
      key: (call) => call.line,
      cell: ({ function: other, line }) =>
        line
          ? link(atSource(side === "callers" ? other : id, line), {}, `line ${line}`)
          : muted("–"),
    },
    shareColumn("Of its total", calls, (call) => shareOf(call.weight, total), {
      hint: `Of the total time of ${NAMES[id].name}`,
    }),
    {
      title: "Of all",
      hint: "Of all the selected time that is not idle",
      key: (call) => measure(call.weight),
      cell: ({ weight }) =>
        element(
          "span",
          { title: describe(weight, sums.running) },
          percent(shareOf(weight, sums.running)),
        ),
    },
  ];
  return card(
    { title, note: integer(calls.length), class: "calls" },
    new Table(calls, columns, { name: side, sort: "Of its total" }).node,
  );
}

/** @type {(sums: Sums, id: number) => Child[]} */
function subjectCards(sums, id) {
  const row = sums.functions.get(id);
  const sampled = row !== undefined && row.total[0] > 0;
  /** @type {(label: string, value: string) => HTMLElement} */
  const figure = (label, value) => element("span", {}, label, element("b", {}, value));
  const figures = element(
    "span",
    { class: "legend" },
    row?.counts ? figure("Calls", integer(row.counts.calls)) : null,
    row?.allocated ? figure("Allocated", bytes(row.allocated)) : null,
    sampled && figure("Self", describe(row.self, sums.running)),
    sampled && figure("Total", describe(row.total, sums.running)),
    !sampled && sums.scope.hz.asked !== 0 && "No samples in this selection",
  );
  return [
    card({ title: NAMES[id].name, note: fullPlace(id), class: "subject", tools: [figures] }),
    sampled && sideBySide(370, callCard(sums, row, "callers"), callCard(sums, row, "callees")),
  ];
}
