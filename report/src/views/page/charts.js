// Charts over time, and histograms, in SVG.

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: Child[]) => SVGElement} */
const shape = (tag, attributes, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const SERIES_COLOURS = ["--interpreter", "--jit", "--host", "--helper"].map(
  (name) => `var(${name})`,
);

/**
 * @typedef {object} Axis
 * @property {number} most
 * @property {(value: number) => string} format
 */

/**
 * Round values from 0, the last of which reaches the axis's largest.
 * @type {(axis: Axis, count: number) => number[]}
 */
function ticks({ most, format }, count) {
  const rough = Math.max(most / count, 1);
  const power =
    format === bytes ? 2 ** Math.floor(Math.log2(rough)) : 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
  return Array.from(
    { length: Math.max(Math.ceil(most / step), 1) + 1 },
    (_, index) => index * step,
  );
}

/**
 * @typedef {object} Plot
 * @property {SVGElement} svg
 * @property {number} left
 * @property {number} width
 * @property {number} bottom
 * @property {(value: number) => number} y
 */

/**
 * A chart with a grid for `axis`, which `draw` fills anew at each change of width.
 * @type {(label: string, axis: Axis, draw: (plot: Plot) => void) => HTMLElement}
 */
function chart(label, axis, draw) {
  const node = element("div", { class: "chart", role: "img", "aria-label": label });
  node.addEventListener("mouseleave", hideTooltip);
  new ResizeObserver(() => {
    if (node.clientWidth === 0) return;
    const [left, bottom] = [58, node.clientHeight - 22];
    const width = node.clientWidth - left - 4;
    const levels = ticks(axis, 4);
    /** @type {(value: number) => number} */
    const y = (value) => bottom - (value / levels[levels.length - 1]) * (bottom - 8);
    const svg = shape("svg", {});
    for (const level of levels) {
      const at = Math.round(y(level)) + 0.5;
      svg.append(shape("line", { class: "grid", x1: left, x2: left + width, y1: at, y2: at }));
      svg.append(
        shape("text", { x: left - 8, y: at + 4, "text-anchor": "end" }, axis.format(level)),
      );
    }
    draw({ svg, left, width, bottom, y });
    node.replaceChildren(svg);
  }).observe(node);
  return node;
}

/**
 * Values over the run's time, as filled lines or as a spike for each point.
 * @param {string} label
 * @param {Series[]} series
 * @param {number} length The least time that it covers.
 * @param {(value: number) => string} format
 * @param {"area" | "spikes"} style
 * @returns {HTMLElement}
 */
function timeChart(label, series, length, format, style) {
  const most = largest(series, ({ points }) => largest(points, ([, value]) => value));
  const end = Math.max(
    largest(series, ({ points }) => largest(points, ([time]) => time)),
    length,
    1,
  );
  return chart(label, { most, format }, ({ svg, left, width, bottom, y }) => {
    /** @type {(time: number) => number} */
    const x = (time) => left + (time / end) * width;
    for (const time of ticks({ most: end, format: duration }, width / 90).filter(
      (time) => x(time) < left + width - 16,
    )) {
      svg.append(
        shape("text", { x: x(time), y: bottom + 17, "text-anchor": "middle" }, duration(time)),
      );
    }
    series.forEach(({ points }, index) => {
      if (points.length === 0) return;
      if (style === "spikes") {
        const d = points
          .map(([time, value]) => `M${x(time)} ${bottom}V${Math.min(y(value), bottom - 1)}`)
          .join("");
        svg.append(shape("path", { d, style: "stroke: var(--helper); stroke-width: 1.5" }));
        return;
      }
      const colour = SERIES_COLOURS[index % SERIES_COLOURS.length];
      const line = points.map(([time, value]) => `${x(time)} ${y(value)}`).join("L");
      const area = `M${x(points[0][0])} ${bottom}L${line}V${bottom}Z`;
      svg.append(
        shape("path", { d: area, style: `fill: ${colour}; opacity: ${0.16 / series.length}` }),
      );
      svg.append(
        shape("path", {
          d: `M${line}`,
          style: `fill: none; stroke: ${colour}; stroke-width: 1.5; stroke-linejoin: round`,
        }),
      );
    });
    const dot = shape("circle", {
      r: 0,
      style: "fill: var(--text); stroke: var(--card); stroke-width: 2",
    });
    svg.append(dot);
    svg.addEventListener("mouseleave", () => dot.setAttribute("r", "0"));
    svg.addEventListener("mousemove", (event) => {
      const box = svg.getBoundingClientRect();
      let nearest = { distance: Infinity, name: "", time: 0, value: 0 };
      for (const { name, points } of series) {
        for (const [time, value] of points) {
          const distance = Math.hypot(
            x(time) - (event.clientX - box.left),
            (y(value) - (event.clientY - box.top)) / 8,
          );
          if (distance < nearest.distance) nearest = { distance, name, time, value };
        }
      }
      furnish(dot, { r: 4.5, cx: x(nearest.time), cy: y(nearest.value) }, []);
      showTooltip(event, format(nearest.value), series.length > 1 ? nearest.name : "", [
        ["At", duration(nearest.time)],
      ]);
    });
  });
}

/**
 * @param {string} label
 * @param {{label: string, title: string, value: number}[]} bars
 * @returns {HTMLElement}
 */
function histogram(label, bars) {
  const sum = bars.reduce((sum, bar) => sum + bar.value, 0);
  return chart(
    label,
    { most: largest(bars, (bar) => bar.value), format: compact },
    ({ svg, left, width, bottom, y }) => {
      const pitch = Math.min(width / bars.length, 80);
      bars.forEach((bar, index) => {
        const x = left + index * pitch;
        const height = bar.value > 0 ? Math.max(bottom - y(bar.value), 1) : 0;
        svg.append(
          shape("rect", {
            x: x + pitch * 0.12,
            y: bottom - height,
            width: pitch * 0.76,
            height,
            rx: 2,
            style: "fill: var(--jit)",
          }),
        );
        if (index % Math.ceil(46 / pitch) === 0)
          svg.append(
            shape("text", { x: x + pitch / 2, y: bottom + 17, "text-anchor": "middle" }, bar.label),
          );
        const target = shape("rect", {
          x,
          y: 0,
          width: pitch,
          height: bottom,
          fill: "transparent",
        });
        target.addEventListener("mousemove", (event) =>
          showTooltip(event, bar.title, "", [
            ["Objects", `${integer(bar.value)} · ${percent(fraction(bar.value, sum))}`],
          ]),
        );
        svg.append(target);
      });
    },
  );
}
