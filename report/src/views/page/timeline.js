// The samples over time, by activity, with a range to drag.

/** How near an end of the range, in pixels, a drag takes hold of that end. */
const GRIP = 6;

class Timeline {
  constructor() {
    this.bars = shape("svg", { viewBox: `0 0 ${SLICES.count} 1`, preserveAspectRatio: "none" });
    this.range = element("div", { class: "selected" });
    this.plot = element(
      "div",
      { class: "plot", role: "img", "aria-label": "Timeline. Drag to choose a range." },
      this.bars,
      this.range,
    );
    this.axis = element("div", { class: "axis", "aria-hidden": "true" });
    this.node = element("div", { class: "timeline" }, this.plot, this.axis);
    /** @type {Group[][]} The groups in each slice. */
    this.slices = [];
    /** @type {((position: number) => [number, number]) | null} The range, during a drag. */
    this.dragged = null;

    follow(["cpu", "flag", "label"], () => this.draw());
    follow(["from", "to"], () => this.markAddress());
    new ResizeObserver(() => this.drawAxis()).observe(this.axis);
    this.listen();
  }

  listen() {
    const { plot } = this;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      plot.setPointerCapture(event.pointerId);
      this.dragged = this.grip(this.position(event)).drag;
      hideTooltip();
    });
    plot.addEventListener("pointermove", (event) => {
      if (this.dragged) return this.mark(...this.dragged(this.position(event)));
      plot.style.cursor = this.grip(this.position(event)).cursor;
      this.describe(event);
    });
    plot.addEventListener("pointerup", (event) => {
      if (this.dragged) go(atRange(...this.dragged(this.position(event))));
    });
    plot.addEventListener("lostpointercapture", () => {
      this.dragged = null;
      this.markAddress();
    });
    plot.addEventListener("pointerleave", hideTooltip);
  }

  /** @type {(event: MouseEvent) => number} Where the pointer is, in slices. */
  position(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    return clamp(((event.clientX - left) / width) * SLICES.count, 0, SLICES.count - 1e-6);
  }

  /**
   * What a drag from `start` does: move an end of the range or all of it, or make a new one.
   * @type {(start: number) => {cursor: string, drag: (position: number) => [number, number]}}
   */
  grip(start) {
    const { first, end, hasRange } = new Filter(address);
    const reach = (GRIP / this.plot.clientWidth) * SLICES.count;
    /** @type {(a: number, b: number) => [number, number]} */
    const between = (a, b) => [Math.floor(Math.min(a, b)), Math.floor(Math.max(a, b)) + 1];
    const [toFirst, toEnd] = [Math.abs(start - first), Math.abs(start - end)];
    if (hasRange && Math.min(toFirst, toEnd) <= reach) {
      const movesFirst = toFirst < toEnd;
      return {
        cursor: "ew-resize",
        drag: (at) =>
          movesFirst
            ? [Math.min(Math.round(at), end - 1), end]
            : [first, Math.max(Math.round(at), first + 1)],
      };
    }
    if (hasRange && first < start && start < end) {
      return {
        cursor: "grab",
        drag(at) {
          const shift = clamp(Math.round(at - start), -first, SLICES.count - end);
          return [first + shift, end + shift];
        },
      };
    }
    return { cursor: "crosshair", drag: (at) => between(start, at) };
  }

  markAddress() {
    const { first, end } = new Filter(address);
    this.mark(first, end);
  }

  /** @type {(first: number, end: number) => void} */
  mark(first, end) {
    this.range.hidden = first === 0 && end === SLICES.count;
    this.range.style.left = `${(first / SLICES.count) * 100}%`;
    this.range.style.width = `${((end - first) / SLICES.count) * 100}%`;
  }

  /** @param {MouseEvent} event */
  describe(event) {
    const slice = Math.floor(this.position(event));
    const all = weightOf(this.slices[slice]);
    showTooltip(
      event,
      `${edgeSeconds(slice)} to ${edgeSeconds(slice + 1)} s`,
      "Drag to choose a range",
      byActivity(this.slices[slice]).map(([it, weight]) => [
        ACTIVITIES[it][0],
        describe(weight, all),
      ]),
    );
  }

  draw() {
    this.slices = Array.from({ length: SLICES.count }, () => []);
    for (const group of new Filter(address).groupsOfAnyTime()) {
      // A sample at a lowered rate stands for the time before it, which can be several slices.
      const [samples, time] = group.weight;
      const span = clamp(Math.round(fraction(time, samples) / SLICES.nanoseconds), 1, group.slice + 1);
      /** @type {Group} */
      const part = span === 1 ? group : { ...group, weight: [samples / span, time / span] };
      for (let back = 0; back < span; back++) this.slices[group.slice - back].push(part);
    }
    // A full bar is at least one VM's whole slice, so that a quiet selection looks quiet.
    const tallest = largest(this.slices, (groups) => weightOf(groups)[1]);
    const full = Math.max(tallest, SLICES.nanoseconds);
    /** @type {Map<Activity, string>} */
    const paths = new Map();
    this.slices.forEach((groups, slice) => {
      let top = 1;
      for (const [activity, weight] of byActivity(groups)) {
        const height = weight[1] / full;
        paths.set(activity, `${paths.get(activity) ?? ""}M${slice} ${top}h1v${-height}h-1z`);
        top -= height;
      }
    });
    this.bars.replaceChildren(
      ...Array.from(paths, ([activity, d]) => shape("path", { d, fill: `var(--${activity})` })),
    );
  }

  drawAxis() {
    const [length, width] = [SLICES.count * SLICES.nanoseconds, this.axis.clientWidth];
    if (width === 0) return;
    const step = ticks({ most: length, format: duration }, width / 80)[1];
    const labels = [];
    for (let tick = Math.ceil(SLICES.start / step); ; tick++) {
      const left = ((tick * step - SLICES.start) / length) * width;
      if (left > width - 44) break;
      labels.push(element("span", { style: `left: ${left}px` }, `${(tick * step) / 1e9} s`));
    }
    this.axis.replaceChildren(...labels);
  }
}
