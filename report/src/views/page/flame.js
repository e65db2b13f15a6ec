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
 * A frame's colour: its kind's, varied by its name so that neighbours differ.
 * @type {(info: FunctionInfo, dark: boolean) => string}
 */
function frameColour(info, dark) {
  if (info.kind === "placeholder") return dark ? "#303848" : "#e2e5eb";
  let hash = info.line;
  for (let index = 0; index < info.name.length; index++)
    hash = Math.imul(hash ^ info.name.charCodeAt(index), 0x9e3779b1);
  const hue = KINDS[info.kind].hue + ((hash >>> 24) / 255 - 0.6) * (info.kind === "code" ? 26 : 10);
  const shade = ((hash >>> 16) & 255) / 255;
  return dark
    ? `hsl(${hue} 58% ${(info.kind === "native" ? 36 : 42) + shade * 9}%)`
    : `hsl(${hue} 92% ${(info.kind === "native" ? 70 : 78) + shade * 9}%)`;
}

class FlameGraph {
  /** @param {Scope} scope */
  constructor(scope) {
    this.tree = treeOf(scope);
    /** The node that fills the width. */
    this.zoomed = 0;
    this.selected = 0;
    this.hovered = -1;
    /** @type {boolean[] | null} Which functions match the search, if there is one. */
    this.matches = null;
    /** @type {number[]} The nodes wide enough to draw. */
    this.visible = [];
    this.width = 0;
    /** Kept here, as the browser forgets it while another tab is in sight. */
    this.scrolled = 0;

    this.canvas = element("canvas");
    this.extent = element("div", {}, this.canvas);
    const label = "Flame graph. Arrow keys move, Enter zooms, Escape resets, S opens the source.";
    this.viewport = element(
      "div",
      { class: "flame", tabindex: 0, role: "application", "aria-label": label },
      this.extent,
    );
    this.search = searchBox("Search functions  /");
    this.found = element("output", { class: "muted" });
    this.reset = element("button", { type: "button" }, "Reset zoom");
    this.detail = element("span", { class: "clipped", "aria-live": "polite" });
    const used = new Set(scope.functions.map((row) => data.functions[row.function].kind));
    const kinds = Object.entries(KINDS).filter(([kind]) =>
      used.has(/** @type {FunctionInfo["kind"]} */ (kind)),
    );
    const legend = kinds.map(([, kind]) => element("span", {}, swatch(kind.colour), kind.label));
    this.node = card(
      {
        title: "Flame graph",
        note: "Click to zoom, double-click for the source",
        tools: [this.found, this.search, this.reset],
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
    this.zoom(0);
  }

  listen() {
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(this.viewport);
    addEventListener("themechange", () => this.draw());
    this.viewport.addEventListener("scroll", () => {
      this.scrolled = this.viewport.scrollTop;
      this.draw();
    });
    this.viewport.addEventListener("keydown", (event) => this.press(event));
    this.canvas.addEventListener("mousemove", (event) => this.hover(this.nodeAt(event), event));
    this.canvas.addEventListener("mouseleave", (event) => this.hover(-1, event));
    this.canvas.addEventListener("click", (event) => {
      const node = this.nodeAt(event);
      if (event.detail < 2 && node >= 0) this.zoom(node);
    });
    this.canvas.addEventListener("dblclick", () => this.openSource());
    this.reset.addEventListener("click", () => this.zoom(0));
    this.search.addEventListener("input", () => this.find(this.search.value.trim()));
  }

  /** @param {string} query */
  find(query) {
    this.matches = query ? data.functions.map((info) => matchesFunction(info, query)) : null;
    const weight = this.matches && this.tree.under(this.matches);
    this.found.value = !weight
      ? ""
      : weight[0]
        ? `Matches ${describe(weight, this.tree.total(0))}`
        : "No match";
    this.draw();
  }

  /** @param {number} node */
  zoom(node) {
    this.zoomed = node;
    this.reset.disabled = node === 0;
    this.layOut();
    this.select(node);
  }

  /** @param {number} node */
  select(node) {
    const { tree } = this;
    this.selected = node;
    const info = data.functions[tree.function[node]];
    const whole = tree.total(0);
    const own = info ? `    self ${percent(shareOf(tree.own(node), whole))}` : "";
    this.detail.replaceChildren(
      element("b", {}, info ? functionLink(tree.function[node]) : "All"),
      muted(
        `${info?.file ? `  ${placeName(info)}` : ""}    ${describe(tree.total(node), whole)}${own}`,
      ),
    );
    this.draw();
  }

  openSource() {
    if (this.selected > 0) location.hash = sourceAddress(this.tree.function[this.selected]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { tree, selected } = this;
    /** @type {(step: number) => number | undefined} */
    const beside = (step) => {
      const row = this.visible.filter((node) => tree.depth[node] === tree.depth[selected]);
      return row[row.indexOf(selected) + step];
    };
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.move(tree.parent[selected]),
      ArrowDown: () =>
        this.move(
          selected < this.zoomed
            ? this.visible[tree.depth[selected] + 1]
            : tree.children(selected)[0],
        ),
      ArrowLeft: () => this.move(beside(-1)),
      ArrowRight: () => this.move(beside(1)),
      Enter: () => this.zoom(selected),
      Escape: () => {
        this.zoom(0);
        this.move(0);
      },
      s: () => this.openSource(),
    };
    const action = actions[event.key === "S" ? "s" : event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  /**
   * Selects a node and brings it into sight.
   * @param {number | undefined} node
   */
  move(node) {
    if (node === undefined) return;
    if (!this.visible.includes(node)) this.zoom(node);
    const top = this.tree.depth[node] * FLAME_ROW;
    const { scrollTop, clientHeight } = this.viewport;
    this.viewport.scrollTop = Math.min(top, Math.max(scrollTop, top + FLAME_ROW - clientHeight));
    this.select(node);
  }

  /**
   * @param {number} node
   * @param {MouseEvent} event
   */
  hover(node, event) {
    const { tree } = this;
    if (node !== this.hovered) {
      this.hovered = node;
      this.canvas.style.cursor = node < 0 ? "" : "pointer";
      this.draw();
    }
    if (node < 0) return hideTooltip();
    const info = data.functions[tree.function[node]];
    showTooltip(event, info?.name ?? "All", info ? placeName(info) : "", [
      ["Total", describe(tree.total(node), tree.total(0))],
      ["Self", describe(tree.own(node), tree.total(0))],
    ]);
  }

  /** @type {(node: number) => [left: number, width: number]} */
  span(node) {
    const { tree, zoomed } = this;
    if (node <= zoomed) return [0, this.width];
    const scale = fraction(this.width, tree.breadth[zoomed]);
    return [(tree.start[node] - tree.start[zoomed]) * scale, tree.breadth[node] * scale];
  }

  /** @type {(event: MouseEvent) => number} */
  nodeAt(event) {
    const depth = Math.floor((event.offsetY + this.viewport.scrollTop) / FLAME_ROW);
    const under = this.visible.find((node) => {
      if (this.tree.depth[node] !== depth) return false;
      const [left, width] = this.span(node);
      return event.offsetX >= left && event.offsetX < left + width;
    });
    return under ?? -1;
  }

  layOut() {
    const { tree, zoomed } = this;
    if (!this.viewport.isConnected) return;
    this.width = this.viewport.clientWidth;
    this.visible = [zoomed];
    for (let node = zoomed; node > 0; node = tree.parent[node])
      this.visible.push(tree.parent[node]);
    this.visible.reverse();
    let deepest = tree.depth[zoomed];
    for (let node = zoomed + 1; node < tree.end[zoomed];) {
      if (this.span(node)[1] >= 0.5) {
        deepest = Math.max(deepest, tree.depth[node]);
        this.visible.push(node++);
      } else {
        node = tree.end[node];
      }
    }
    // The page below would jump at each zoom if the graph could shrink.
    if (zoomed === 0)
      this.extent.style.minHeight = `min(${(deepest + 1) * FLAME_ROW}px, var(--flame-height))`;
    this.extent.style.height = `${(deepest + 1) * FLAME_ROW}px`;
    this.viewport.scrollTop ||= this.scrolled;
    this.draw();
  }

  draw() {
    const { tree, canvas, width } = this;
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
    for (const node of this.visible) {
      const top = tree.depth[node] * FLAME_ROW - scrollTop;
      if (top > -FLAME_ROW && top < clientHeight) this.drawFrame(context, node, top, dark);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} node
   * @param {number} top
   * @param {boolean} dark
   */
  drawFrame(context, node, top, dark) {
    const id = this.tree.function[node];
    const info = data.functions[id] ?? { name: "All", kind: "placeholder", file: null };
    const [left, span] = this.span(node);
    const width = span > 2 ? span - 1 : span;
    const ink = dark ? "#f1f4fa" : "#141a2b";
    const faded = this.matches
      ? !this.matches[id]
      : this.tree.depth[node] < this.tree.depth[this.zoomed];
    context.globalAlpha = faded ? 0.4 : 1;
    context.fillStyle = this.matches?.[id]
      ? dark
        ? "#b8367f"
        : "#ff8fc7"
      : frameColour(info, dark);
    context.beginPath();
    context.roundRect(left, top, width, FLAME_ROW - 1, width > 8 ? 3 : 0);
    context.fill();
    context.globalAlpha = faded ? 0.65 : 1;
    if (node === this.hovered || (node === this.selected && node > 0)) {
      context.strokeStyle = ink;
      context.beginPath();
      context.roundRect(left + 0.5, top + 0.5, Math.max(width - 1, 0), FLAME_ROW - 2, 3);
      context.stroke();
    }
    if (width < 28) return;
    const name = fitted(context, info.name, width - 10);
    context.fillStyle = ink;
    context.fillText(name, left + 6, top + FLAME_ROW / 2);
    const used = context.measureText(name).width + 14;
    const place = withoutFolders(placeName(info));
    if (name !== info.name || used + context.measureText(place).width > width - 6) return;
    context.globalAlpha *= 0.65;
    context.fillText(place, left + used, top + FLAME_ROW / 2);
  }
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
