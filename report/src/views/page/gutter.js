// The figures beside each line or instruction of a listing, and the shade that they give it.

/**
 * @typedef {object} Figure One column of a gutter.
 * @property {string} title
 * @property {string} hint
 * @property {Map<number, number>} values By line, or by the index of an instruction.
 * @property {(value: number) => string} format
 */

/** @type {(text: string, width: number, kind?: string) => HTMLElement} */
const cell = (text, width, kind = "cell") =>
  element("span", { class: kind, style: `--width: ${width}` }, text);

/** @type {(parts: [place: number, value: number][]) => Map<number, number>} */
function addUp(parts) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const [place, value] of parts) sums.set(place, (sums.get(place) ?? 0) + value);
  return sums;
}

/** @type {(title: string, hint: string, sums: Sums, parts: [number, Weight][]) => Figure} */
const shareFigure = (title, hint, { running }, parts) => ({
  title,
  hint,
  values: addUp(parts.map(([place, weight]) => [place, shareOf(weight, running)])),
  format: percent,
});

/** @type {(title: string, hint: string, parts: [number, number][], format?: Figure["format"]) => Figure} */
const countFigure = (title, hint, parts, format = integer) => ({
  title,
  hint,
  values: addUp(parts),
  format,
});

/** @type {(row: FunctionRow) => [line: number, weight: Weight][]} */
const lineWeights = ({ function: id, instructions }) =>
  Array.from(instructions, ([index, weight]) => [
    data.functions[id].instructions[index][1],
    weight,
  ]);

/** @type {(sums: Sums, rows: FunctionRow[]) => Gutter} For the lines of some functions. */
function lineGutter(sums, rows) {
  const ids = new Set(rows.map((row) => row.function));
  const sites = sums.heap?.sites.filter((site) => ids.has(site.function ?? -1)) ?? [];
  return new Gutter([
    sums.running[0] > 0 &&
      shareFigure("Time", "With the native code that it calls", sums, rows.flatMap(lineWeights)),
    sums.running[0] > 0 &&
      sums.tellsLineTotals &&
      shareFigure(
        "Total",
        "With all that it calls",
        sums,
        data.totals.flatMap((total) => (ids.has(total.function) ? total.lines : [])),
      ),
    sums.counts !== null &&
      countFigure(
        "Entered",
        "How often the line was entered",
        rows.flatMap((row) => row.counts?.lines ?? []),
      ),
    sites.length > 0 &&
      countFigure(
        "Allocated",
        "The bytes that it allocated",
        sites.map((site) => [site.line, site.bytes]),
        bytes,
      ),
  ]);
}

/** @type {(sums: Sums, row: FunctionRow | undefined) => Gutter} */
const instructionGutter = (sums, row) =>
  new Gutter([
    sums.running[0] > 0 &&
      shareFigure("Time", "With the native code that it calls", sums, [
        ...(row?.instructions ?? []),
      ]),
    sums.counts !== null &&
      countFigure("Executed", "How often it ran", [...(row?.counts?.instructions.entries() ?? [])]),
  ]);

/** The first cells of a listing's rows. Its first figure shades them. */
class Gutter {
  /** @param {(Figure | false)[]} figures */
  constructor(figures) {
    this.figures = figures.filter((figure) => figure !== false);
    this.most = this.figures.map(({ values }) => largest([...values.values()], (value) => value));
    this.widths = this.figures.map(({ title, format }, index) =>
      Math.max(6, title.length, format(this.most[index]).length),
    );
  }

  /** @type {(at: number) => number} From 0 to 1. */
  heat(at) {
    return fraction(this.figures[0]?.values.get(at) ?? 0, this.most[0]);
  }

  /** @type {(places: Iterable<number>) => number} The first with most by the first figure, or 0. */
  hottest(places) {
    for (const { values } of this.figures) {
      let [best, most] = [0, 0];
      for (const at of places)
        if ((values.get(at) ?? 0) > most) [best, most] = [at, values.get(at) ?? 0];
      if (most > 0) return best;
    }
    return 0;
  }

  /** @type {(...rest: Child[]) => HTMLElement} */
  heading(...rest) {
    const cells = this.figures.map(({ title, hint }, index) =>
      furnish(cell(title, this.widths[index]), { title: hint }, []),
    );
    return element("div", { class: "row" }, ...cells, ...rest);
  }

  /** @type {(at: number, ...rest: Child[]) => HTMLElement} */
  row(at, ...rest) {
    const cells = this.figures.map(({ values, format }, index) => {
      const value = values.get(at);
      return cell(value === undefined ? "" : format(value), this.widths[index]);
    });
    const warmth = this.heat(at) ** 0.75;
    const style = `--warmth: ${warmth.toFixed(3)}`;
    return element("div", { class: warmth > 0 ? "row warm" : "row", style }, ...cells, ...rest);
  }
}
