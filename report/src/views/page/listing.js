// A scrolling list of rows of one height.

const LISTING_ROW = 22;
const LISTING_BLOCK = 100;
/** Up to this many rows are all built at once, so that the browser's own search finds them. */
const LISTING_EAGER = 2000;

class Listing {
  /**
   * @param {string} name What its scroll position is kept under.
   * @param {number} count
   * @param {(index: number) => HTMLElement} build
   * @param {HTMLElement} [heading] Makes it a listing of code, with this row fixed at the top.
   */
  constructor(name, count, build, heading) {
    /** @type {Map<number, HTMLElement>} */
    this.rows = new Map();
    /** @type {(index: number) => boolean} */
    this.chosen = () => false;
    this.node = element("div", { class: heading ? "listing code" : "listing", "data-pane": name });
    if (heading) this.node.append(element("div", { class: "heading" }, heading));

    /** @type {(block: HTMLElement) => void} */
    const fill = (block) => {
      const first = Number(block.dataset.first);
      for (let index = first; index < Math.min(first + LISTING_BLOCK, count); index++) {
        const row = build(index);
        row.classList.toggle("chosen", this.chosen(index));
        this.rows.set(index, row);
        block.append(row);
      }
    };
    const observer = new IntersectionObserver(
      (entries) => {
        for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
          observer.unobserve(target);
          if (!target.firstChild) fill(/** @type {HTMLElement} */ (target));
        }
      },
      { root: this.node, rootMargin: "1000px" },
    );
    for (let first = 0; first < count; first += LISTING_BLOCK) {
      const height = Math.min(LISTING_BLOCK, count - first) * LISTING_ROW;
      const block = element("div", { "data-first": first, style: `height: ${height}px` });
      this.node.append(block);
      if (count <= LISTING_EAGER || first === 0) fill(block);
      else observer.observe(block);
    }
  }

  /**
   * Marks the rows for which `chosen` holds.
   * @param {(index: number) => boolean} chosen
   */
  choose(chosen) {
    this.chosen = chosen;
    for (const [index, row] of this.rows) row.classList.toggle("chosen", chosen(index));
  }

  /**
   * Scrolls some rows to near the top, unless they are in sight.
   * @param {number} first
   * @param {number} last
   */
  reveal(first, last) {
    const [top, rows] = [this.node.scrollTop / LISTING_ROW, this.node.clientHeight / LISTING_ROW];
    if (first < top || last + 2 > top + rows) this.scrollTo(first, rows / 4);
  }

  /**
   * @param {number} index
   * @param {number} above How many rows to leave in sight above it.
   */
  scrollTo(index, above) {
    this.node.scrollTop = (index - Math.floor(above)) * LISTING_ROW;
  }
}
