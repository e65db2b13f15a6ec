// Sortable tables.

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [hint]
 * @property {boolean} [text] Whether it holds text, which is set left and sorts from A.
 * @property {(row: Row) => number | string} key What it sorts by.
 * @property {(row: Row) => Child} cell
 */

/** @type {<Row>(title: string, key: (row: Row) => string, cell?: (row: Row) => Child) => Column<Row>} */
const textColumn = (title, key, cell = key) => ({ title, text: true, key, cell });

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} value
 * @param {(value: number) => string} [format]
 * @param {string} [hint]
 * @returns {Column<Row>}
 */
function numberColumn(title, value, format = integer, hint) {
  return {
    title,
    hint,
    key: (row) => value(row) ?? -1,
    cell(row) {
      const number = value(row);
      return number === null ? muted("–") : number === 0 ? muted(format(0)) : format(number);
    },
  };
}

/**
 * A share, with a bar that is full for the largest among `rows`.
 * @template Row
 * @param {string} title
 * @param {Row[]} rows
 * @param {(row: Row) => number} share
 * @param {{hint?: string, colour?: (row: Row) => string}} [options]
 * @returns {Column<Row>}
 */
function shareColumn(title, rows, share, { hint, colour } = {}) {
  const most = largest(rows, share);
  return {
    title,
    hint,
    key: share,
    cell(row) {
      const style = `--share: ${fraction(share(row), most) * 100}%; --fill: ${colour?.(row) ?? "var(--interpreter)"}`;
      return element(
        "span",
        { class: "share" },
        element("span", {}, percent(share(row))),
        element("i", { style }),
      );
    },
  };
}

/** @template Row */
class Table {
  /**
   * @param {Row[]} rows
   * @param {(Column<Row> | false)[]} columns
   * @param {{sort: string, page?: number, brief?: boolean}} options The column that sorts at first,
   *   the rows to show at a time, and whether to show no more than those.
   */
  constructor(rows, columns, { sort, page = 200, brief = false }) {
    this.rows = rows;
    this.columns = columns.filter((column) => column !== false);
    this.sorted = this.columns.find((column) => column.title === sort) ?? this.columns[0];
    this.descending = !this.sorted.text;
    this.shown = page;
    this.brief = brief;
    this.headings = this.columns.map((column) => this.heading(column));
    this.body = element("tbody");
    this.nothing = emptyState("Nothing matches", "");
    this.more = element("button", { type: "button" });
    this.more.addEventListener("click", () => {
      this.shown += Math.min(this.shown * 4, 2000);
      this.draw();
    });
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    this.node = element(
      "div",
      { class: "table" },
      element("table", {}, head, this.body),
      this.nothing,
      this.more,
    );
    this.draw();
  }

  /** @param {Column<Row>} column */
  heading(column) {
    const button = element("button", { type: "button", title: column.hint ?? "" }, column.title);
    button.addEventListener("click", () => {
      this.descending = column === this.sorted ? !this.descending : !column.text;
      this.sorted = column;
      this.draw();
    });
    return element("th", { class: column.text ? "text" : "number", scope: "col" }, button);
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.rows = rows;
    this.draw();
  }

  draw() {
    const sign = this.descending ? -1 : 1;
    const keyed = this.rows.map((row) => ({ row, key: this.sorted.key(row) }));
    keyed.sort((a, b) => (a.key < b.key ? -sign : a.key > b.key ? sign : 0));
    this.columns.forEach((column, index) => {
      if (column === this.sorted)
        this.headings[index].setAttribute(
          "aria-sort",
          this.descending ? "descending" : "ascending",
        );
      else this.headings[index].removeAttribute("aria-sort");
    });
    this.body.replaceChildren();
    for (const { row } of keyed.slice(0, this.shown)) {
      const cells = this.columns.map((column) =>
        element("td", { class: column.text ? "text" : "number" }, column.cell(row)),
      );
      this.body.append(element("tr", {}, ...cells));
    }
    this.nothing.hidden = keyed.length > 0;
    this.more.hidden = this.brief || keyed.length <= this.shown;
    this.more.textContent = `Show more (${integer(keyed.length - this.shown)} left)`;
  }
}
