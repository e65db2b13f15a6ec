// The flame graph. The canvas covers only the rows in sight, and frames under a pixel are skipped
// with all below them, so a drawing costs the same for any size of tree.

const FLAME_ROW = 22;

/** The legend's name, the theme's colour and the frames' hue for each kind of function. */
const KINDS = {
  code: { label: "Script", colour: "var(--interpreter)", hue: 226 },
  native: { label: "Native", colour: "var(--host)", hue: 35 },
  helper: { label: "Helper", colour: "var(--helper)", hue: 274 },
  placeholder: { label: "Not known", colour: "var(--idle)", hue: 220 },
};

/** @type {() => boolean} */
const isDark = () =>
  (document.documentElement.dataset.theme ??
    (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";

/**
 * A frame's colour: its kind's, varied by its function so that neighbours differ.
 * @type {(id: number, dark: boolean) => string}
 */
function frameColour(id, dark) {
  const kind = data.functions[id]?.kind ?? "placeholder";
  if (kind === "placeholder") return dark ? "#303848" : "#e2e5eb";
  const hash = functionHash(id);
  const hue = KINDS[kind].hue + ((hash >>> 24) / 255 - 0.6) * (kind === "code" ? 26 : 10);
  const shade = ((hash >>> 16) & 255) / 255;
  return dark
    ? `hsl(${hue} 58% ${(kind === "native" ? 36 : 42) + shade * 9}%)`
    : `hsl(${hue} 92% ${(kind === "native" ? 70 : 78) + shade * 9}%)`;
}

class FlameGraph {
  /** @param {Sums} sums */
  constructor(sums) {
    this.stacks = sums.stacks;
    this.root = new Frame(this.stacks, address.has("inverted"));
    /** The frame that fills the width. */
    this.zoomed = this.root;
    this.selected = this.root;
    /** @type {Frame | undefined} */
    this.hovered = undefined;
    /** @type {boolean[] | null} Which functions match the search, if there is one. */
    this.matches = null;
    /** @type {Frame[][]} The frames wide enough to draw, row by row. */
    this.rows = [];
    this.width = 0;

    this.canvas = element("canvas");
    this.extent = element("div", {}, this.canvas);
    const label = "Flame graph. Arrow keys move, Enter zooms, Escape resets, S opens the source.";
    this.viewport = element(
      "div",
      { class: "flame", tabindex: 0, role: "application", "aria-label": label },
      this.extent,
    );
    this.viewport.dataset.pane = "flame";
    this.found = element("output", { class: "muted" });
    this.reset = button("Reset zoom", () => this.zoom(this.root));
    this.detail = element("span", { class: "clipped", "aria-live": "polite" });
    const direction = toggle(
      "inverted",
      ["Top down", "Each function above those that it calls"],
      ["Inverted", "Each function's self time, above those that call it"],
    );
    const used = new Set(Array.from(sums.functions.keys(), (id) => data.functions[id].kind));
    const legend = Object.entries(KINDS)
      .filter(([kind]) => used.has(/** @type {FunctionInfo["kind"]} */ (kind)))
      .map(([, kind]) => element("span", {}, swatch(kind.colour), kind.label));
    this.node = card(
      {
        title: "Flame graph",
        note: "Click to zoom, double-click for the source",
        tools: [this.found, searchBox("Search functions", "search"), direction, this.reset],
      },
      this.viewport,
      element(
        "div",
        { class: "flame-detail" },
        this.detail,
        element("span", { class: "legend" }, ...legend),
      ),
    );
    this.listen();
  }

  listen() {
    follow(["inverted", "zoom", "inverted.zoom"], () => this.showZoom());
    follow(["search"], () => this.find(query("search")));
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(this.viewport);
    this.viewport.addEventListener("themechange", () => this.draw());
    this.viewport.addEventListener("scroll", () => this.draw());
    this.viewport.addEventListener("keydown", (event) => this.press(event));
    this.canvas.addEventListener("mousemove", (event) => this.hover(this.frameAt(event), event));
    this.canvas.addEventListener("mouseleave", (event) => this.hover(undefined, event));
    this.canvas.addEventListener("click", (event) => {
      const frame = this.frameAt(event);
      if (event.detail < 2 && frame) this.zoom(frame);
    });
    this.canvas.addEventListener("dblclick", () => this.openSource());
  }

  /** @param {string} wanted */
  find(wanted) {
    const matches = wanted ? data.functions.map((_, id) => matchesFunction(id, wanted)) : null;
    const weight = matches && this.stacks.under((id) => matches[id]);
    this.matches = matches;
    this.found.value = !weight
      ? ""
      : weight[0]
        ? `Matches ${describe(weight, this.root.total)}`
        : "No match";
    this.draw();
  }

  /** Each direction has its own zoom in the address. */
  zoomName() {
    return this.root.inverted ? "inverted.zoom" : "zoom";
  }

  /** @param {Frame} frame */
  zoom(frame) {
    go({ [this.zoomName()]: frame.route() });
    this.select(frame);
  }

  showZoom() {
    if (this.root.inverted !== address.has("inverted"))
      this.root = new Frame(this.stacks, address.has("inverted"));
    this.zoomed = this.root.find(address.get(this.zoomName()) ?? "");
    this.reset.disabled = this.zoomed === this.root;
    this.layOut();
    // What is below the frame comes into sight, with two rows above it to zoom out by.
    const { scrollTop, clientHeight, scrollHeight } = this.viewport;
    const top = (this.zoomed.depth - 2) * FLAME_ROW;
    if (top < scrollTop || scrollTop + clientHeight < scrollHeight) this.viewport.scrollTop = top;
    this.select(this.zoomed);
  }

  /** @type {(frame: Frame) => [label: string, weight: Weight][]} */
  figures({ inverted, depth, total, own }) {
    if (depth === 0) return [["Total", total]];
    if (inverted) return [[depth === 1 ? "Self" : "Through this caller", total]];
    return [
      ["Total", total],
      ["Self", own],
    ];
  }

  /** @param {Frame} frame */
  select(frame) {
    this.selected = frame;
    const figures = this.figures(frame).map(
      ([label, weight]) => `    ${label} ${describe(weight, this.root.total)}`,
    );
    this.detail.replaceChildren(
      element("b", {}, frame.parent ? functionLink(frame.function) : "All"),
      muted(`${frame.parent ? `  ${shortPlace(frame.function)}` : ""}${figures.join("")}`),
    );
    this.draw();
  }

  openSource() {
    if (this.selected.parent) go(atSource(this.selected.function));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { selected, zoomed, rows } = this;
    const row = rows[selected.depth] ?? [];
    const below = selected.depth < zoomed.depth ? rows[selected.depth + 1] : selected.children();
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.move(selected.parent),
      ArrowDown: () => this.move(below[0]),
      ArrowLeft: () => this.move(row[row.indexOf(selected) - 1]),
      ArrowRight: () => this.move(row[row.indexOf(selected) + 1]),
      Enter: () => this.zoom(selected),
      Escape: () => {
        this.zoom(this.root);
        this.move(this.root);
      },
      s: () => this.openSource(),
    };
    const action = actions[event.key === "S" ? "s" : event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  /**
   * Selects a frame and brings it into sight.
   * @param {Frame | null | undefined} frame
   */
  move(frame) {
    if (!frame) return;
    if (!this.rows[frame.depth]?.includes(frame)) this.zoom(frame);
    const top = frame.depth * FLAME_ROW;
    const { scrollTop, clientHeight } = this.viewport;
    this.viewport.scrollTop = clamp(scrollTop, top + FLAME_ROW - clientHeight, top);
    this.select(frame);
  }

  /**
   * @param {Frame | undefined} frame
   * @param {MouseEvent} event
   */
  hover(frame, event) {
    if (frame !== this.hovered) {
      this.hovered = frame;
      this.canvas.style.cursor = frame ? "pointer" : "";
      this.draw();
    }
    if (!frame) return hideTooltip();
    showTooltip(
      event,
      NAMES[frame.function]?.name ?? "All",
      frame.parent ? fullPlace(frame.function) : "",
      this.figures(frame).map(([label, weight]) => [label, describe(weight, this.root.total)]),
    );
  }

  /** @type {(frame: Frame) => [left: number, width: number]} */
  span(frame) {
    const { zoomed } = this;
    if (frame.depth <= zoomed.depth) return [0, this.width];
    const scale = fraction(this.width, measure(zoomed.total));
    return [(frame.start - zoomed.start) * scale, measure(frame.total) * scale];
  }

  /** @type {(event: MouseEvent) => Frame | undefined} */
  frameAt(event) {
    const depth = Math.floor((event.offsetY + this.viewport.scrollTop) / FLAME_ROW);
    return this.rows[depth]?.find((frame) => {
      const [left, width] = this.span(frame);
      return event.offsetX >= left && event.offsetX < left + width;
    });
  }

  layOut() {
    if (!this.viewport.isConnected) return;
    this.width = this.viewport.clientWidth;
    this.rows = this.zoomed.path().map((frame) => [frame]);
    for (let row = [this.zoomed]; ; this.rows.push(row)) {
      row = row.flatMap((frame) => frame.children().filter((it) => this.span(it)[1] >= 0.5));
      if (row.length === 0) break;
    }
    const height = `${this.rows.length * FLAME_ROW}px`;
    // The page below would jump at each zoom if the graph could shrink.
    if (this.zoomed === this.root)
      this.extent.style.minHeight = `min(${height}, var(--flame-height))`;
    this.extent.style.height = height;
    // The canvas must not hold the graph open at its last height.
    this.canvas.style.height = "0";
    this.draw();
  }

  draw() {
    const { canvas, width } = this;
    const { scrollTop, clientHeight } = this.viewport;
    const context = canvas.getContext("2d");
    if (!context || width === 0) return;
    canvas.style.height = `${clientHeight}px`;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    const dark = isDark();
    const [first, end] = [scrollTop / FLAME_ROW, (scrollTop + clientHeight) / FLAME_ROW];
    for (const frame of this.rows.slice(Math.floor(first), Math.ceil(end)).flat())
      this.drawFrame(context, frame, frame.depth * FLAME_ROW - scrollTop, dark);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Frame} frame
   * @param {number} top
   * @param {boolean} dark
   */
  drawFrame(context, frame, top, dark) {
    const id = frame.function;
    const [left, span] = this.span(frame);
    const width = span > 2 ? span - 1 : span;
    const [ink, marked] = dark ? ["#f1f4fa", "#b8367f"] : ["#141a2b", "#ff8fc7"];
    const faded = this.matches ? !this.matches[id] : frame.depth < this.zoomed.depth;
    context.globalAlpha = faded ? 0.4 : 1;
    context.fillStyle = this.matches?.[id] ? marked : frameColour(id, dark);
    context.beginPath();
    context.roundRect(left, top, width, FLAME_ROW - 1, width > 8 ? 3 : 0);
    context.fill();
    context.globalAlpha = faded ? 0.65 : 1;
    if (frame === this.hovered || (frame === this.selected && frame.parent)) {
      context.strokeStyle = ink;
      context.beginPath();
      context.roundRect(left + 0.5, top + 0.5, Math.max(width - 1, 0), FLAME_ROW - 2, 3);
      context.stroke();
    }
    if (width < 28) return;
    const [name, place] = frame.parent ? frameLabel(context, id, width - 10) : ["All", ""];
    context.fillStyle = ink;
    context.fillText(name, left + 6, top + FLAME_ROW / 2);
    context.globalAlpha *= 0.65;
    context.fillText(place, left + 6 + context.measureText(`${name}  `).width, top + FLAME_ROW / 2);
  }
}

/**
 * As much of a function's name and place as fits in `width` pixels. Where other functions have the
 * same name, the name gives way to the place.
 * @type {(context: CanvasRenderingContext2D, id: number, width: number) => [string, string]}
 */
function frameLabel(context, id, width) {
  const [{ name, isShared }, place] = [NAMES[id], shortPlace(id)];
  const room = width - context.measureText(`  ${place}`).width;
  if (context.measureText(name).width <= room) return [name, place];
  if (!isShared || !place) return [fitted(context, name, width), ""];
  return room > 30 ? [fitted(context, name, room), place] : [fitted(context, place, width), ""];
}

/**
 * As much of `text` as fits in `width` pixels.
 * @type {(context: CanvasRenderingContext2D, text: string, width: number) => string}
 */
function fitted(context, text, width) {
  const full = context.measureText(text).width;
  if (full <= width) return text;
  const characters = Array.from(text);
  let count = Math.floor((characters.length * width) / full);
  while (count > 1 && context.measureText(`${characters.slice(0, count).join("")}…`).width > width)
    count--;
  return `${characters.slice(0, count).join("")}…`;
}
