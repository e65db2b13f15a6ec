// The page's building blocks. Text only ever enters the page as text nodes, never as markup.

/** @typedef {Node | string | null | false} Child */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => children.filter((child) => child !== null && child !== false);

/**
 * @template {Element} E
 * @param {E} node
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 * @returns {E}
 */
function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...present(children));
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | number>} [attributes]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
function element(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/** @type {(text: string) => HTMLElement} */
const muted = (text) => element("span", { class: "muted" }, text);

/** @type {(colour: string) => HTMLElement} */
const swatch = (colour) => element("i", { class: "swatch", style: `background: ${colour}` });

/** @type {(title: string, ...advice: Child[]) => HTMLElement} */
const emptyState = (title, ...advice) =>
  element("p", { class: "empty" }, element("strong", {}, title), ...advice);

/** @type {(label: string, action: () => void) => HTMLButtonElement} */
function button(label, action) {
  const node = element("button", { type: "button" }, label);
  node.addEventListener("click", action);
  return node;
}

/**
 * @param {{title: string, note?: string, tools?: Child[], class?: string}} heading
 * @param {Child[]} body
 * @returns {HTMLElement}
 */
function card(heading, ...body) {
  const title = element("h2", { class: "clipped" }, heading.title);
  const note = element("span", { class: "note clipped" }, heading.note ?? "");
  const header = element("header", {}, title, note, ...(heading.tools ?? []));
  return element(
    "section",
    { class: `card ${heading.class ?? ""}`, "aria-label": heading.title },
    header,
    ...body,
  );
}

/**
 * Cards side by side, as far as each gets `width` pixels.
 * @type {(width: number, ...cards: Child[]) => HTMLElement}
 */
const sideBySide = (width, ...cards) =>
  element("div", { class: "columns", style: `--column: ${width}px` }, ...cards);

/**
 * Large numbers under their labels.
 * @param {([label: string, value: string, aside?: string] | null)[]} figures
 * @returns {HTMLElement}
 */
function figureList(figures) {
  const items = figures.map((figure) => {
    if (!figure) return null;
    const [label, value, aside] = figure;
    const small = aside ? element("small", {}, aside) : null;
    return element("div", {}, element("dt", {}, label), element("dd", {}, value, small));
  });
  return element("dl", { class: "figures" }, ...items);
}

/**
 * Shows the tooltip beside the pointer, inside the window.
 * @param {MouseEvent} event
 * @param {string} title
 * @param {string} subtitle
 * @param {[label: string, value: string][]} rows
 */
function showTooltip(event, title, subtitle, rows) {
  const tooltip = byId("tooltip");
  const terms = rows.flatMap(([label, value]) => [
    element("dt", {}, label),
    element("dd", {}, value),
  ]);
  tooltip.replaceChildren(
    element("strong", {}, title),
    element("div", { class: "muted" }, subtitle),
    element("dl", {}, ...terms),
  );
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const below = event.clientY + 18;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${below + height < innerHeight ? below : event.clientY - height - 12}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * Makes a list of links one stop for the Tab key. The arrow keys, Home and End move within it. Its
 * owner gives one link the tab index 0, and the others -1.
 * @param {HTMLElement} list
 */
function rove(list) {
  list.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const links = Array.from(list.querySelectorAll("a"));
    const at = links.findIndex((link) => link === event.target);
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: links.length - 1 }[event.key];
    if (at < 0 || to === undefined) return;
    event.preventDefault();
    links[to]?.focus();
  });
  list.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLAnchorElement)) return;
    list.querySelector('a[tabindex="0"]')?.setAttribute("tabindex", "-1");
    target.tabIndex = 0;
  });
}
