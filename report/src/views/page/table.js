// Sortable tables.

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [hint]
 * @property {boolean} [text] Whether it holds text, which is set left and sorts from A.
 * @property {boolean} [minor] Whether a narrow window leaves it out.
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

/** @type {<Row>(column: Column<Row>) => Column<Row>} */
const minor = (column) => ({ ...column, minor: true });

/** @type {<Row>(column: Column<Row>) => string} */
const columnClass = (column) => `${column.text ? "text" : "number"}${column.minor ? " minor" : ""}`;

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} name Its order, length and search are `NAME.sort`, `NAME.rows` and
 *   `NAME.search` in the address.
 * @property {string} sort The title of the column that sorts at first.
 * @property {number} [page] How many rows it shows at first.
 * @property {number} [top] Keeps only so many rows: the first in its first order.
 * @property {(row: Row, query: string) => boolean} [matches]
 */

/** @template Row */
class Table {
  /**
   * @param {Row[]} rows
   * @param {(Column<Row> | false)[]} columns
   * @param {TableOptions<Row>} options
   */
  constructor(rows, columns, options) {
    const { name, sort, top } = options;
    this.options = options;
    this.columns = columns.filter((column) => column !== false);
    this.first = this.columns.find((column) => column.title === sort) ?? this.columns[0];
    this.rows = top ? sorted(rows, this.first, true).slice(0, top) : rows;
    this.headings = this.columns.map((column) => this.heading(column));
    this.body = element("tbody");
    this.nothing = emptyState("Nothing matches");
    this.more = button("", () => {
      const rows = this.length() + Math.min(this.length() * 4, 2000);
      go({ [`${name}.rows`]: rows }, { replaces: true });
    });
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    this.node = element(
      "div",
      { class: "table", "data-pane": name },
      element("table", {}, head, this.body),
      this.nothing,
      this.more,
    );
    rove(this.body);
    follow([`${name}.sort`, `${name}.rows`, `${name}.search`], () => this.draw());
  }

  /** @type {() => {column: Column<Row>, descending: boolean}} */
  order() {
    const wanted = address.get(`${this.options.name}.sort`) ?? "";
    const column = this.columns.find(({ title }) => wanted === title || wanted === `-${title}`);
    return column
      ? { column, descending: wanted !== column.title }
      : { column: this.first, descending: !this.first.text };
  }

  length() {
    const wanted = Number(address.get(`${this.options.name}.rows`)) || 0;
    return Math.max(wanted, this.options.page ?? 200);
  }

  /** @param {Column<Row>} column */
  heading(column) {
    const sort = button(column.title, () => {
      const now = this.order();
      const descending = column === now.column ? !now.descending : !column.text;
      const order = `${descending ? "-" : ""}${column.title}`;
      go({ [`${this.options.name}.sort`]: order }, { replaces: true });
    });
    sort.title = column.hint ?? "";
    return element("th", { class: columnClass(column), scope: "col" }, sort);
  }

  draw() {
    const { column, descending } = this.order();
    const wanted = query(`${this.options.name}.search`);
    const found = this.rows.filter((row) => !wanted || this.options.matches?.(row, wanted));
    const direction = descending ? "descending" : "ascending";
    this.headings.forEach((heading, index) => {
      heading.ariaSort = this.columns[index] === column ? direction : null;
    });
    this.body.replaceChildren();
    for (const row of sorted(found, column, descending).slice(0, this.length())) {
      const cells = this.columns.map((column) =>
        element("td", { class: columnClass(column) }, column.cell(row)),
      );
      this.body.append(element("tr", {}, ...cells));
    }
    this.body.querySelectorAll("a").forEach((link, index) => (link.tabIndex = index ? -1 : 0));
    this.nothing.hidden = found.length > 0;
    this.more.hidden = found.length <= this.length();
    this.more.textContent = `Show more (${integer(found.length - this.length())} left)`;
  }
}

/** @type {<Row>(rows: Row[], column: Column<Row>, descending: boolean) => Row[]} */
function sorted(rows, column, descending) {
  const sign = descending ? -1 : 1;
  const keyed = rows.map((row) => ({ row, key: column.key(row) }));
  keyed.sort((a, b) => (a.key < b.key ? -sign : a.key > b.key ? sign : 0));
  return keyed.map(({ row }) => row);
}

/**
 * A card whose table has a search box.
 * @template Row
 * @param {string} title
 * @param {Table<Row>} table
 * @returns {HTMLElement}
 */
function searchableCard(title, table) {
  const search = searchBox(`Filter ${title.toLowerCase()}`, `${table.options.name}.search`);
  return card({ title, note: integer(table.rows.length), tools: [search] }, table.node);
}
