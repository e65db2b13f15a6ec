// The address holds the whole view, as `#name=value&…`. A control only changes the address, and each
// part of the page follows it. So Back, a reload and a shared address all take the same way.

/** @typedef {Record<string, string | number | string[] | null>} Changes Empty values remove a name. */

let address = new URLSearchParams(location.hash.slice(1));

/** @type {(() => void)[]} What the parts being built will do when the address changes. */
let followers = [];

/** @type {WeakMap<Element, Changes>} What each link changes. */
const linkChanges = new WeakMap();

/** @type {(changes: Changes) => string} */
function addressWith(changes) {
  const next = new URLSearchParams(address);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const part of [value ?? ""].flat()) if (part !== "") next.append(name, String(part));
  }
  next.sort();
  // These need no escape in a fragment, and names are easier to read without.
  return `#${String(next).replace(/%(2F|3A|40)/g, decodeURIComponent)}`;
}

/**
 * Changes the view. Back undoes the change, unless it `replaces` the present step, as typing does.
 * @type {(changes: Changes, how?: {replaces: boolean}) => void}
 */
function go(changes, how) {
  const next = addressWith(changes);
  if (next === addressWith({})) return;
  if (how?.replaces) history.replaceState(scrollPositions(), "", next);
  else {
    saveScroll();
    history.pushState(null, "", next);
  }
  dispatchEvent(new Event("addresschange"));
}

/**
 * Calls `update` once the part being built is in the page, and then whenever one of `names` changes.
 * @type {(names: string[], update: () => void) => void}
 */
function follow(names, update) {
  let seen = "";
  followers.push(() => {
    const now = JSON.stringify(names.map((name) => address.getAll(name)));
    if (now === seen) return;
    seen = now;
    update();
  });
}

/**
 * Fills `node` with what `build` makes, and anew whenever `key` gives another value. The followers of
 * the old parts go with them.
 * @type {(node: HTMLElement, key: () => unknown, build: () => Child[]) => HTMLElement}
 */
function rebuilt(node, key, build) {
  /** @type {{key: unknown, followers: (() => void)[]} | null} */
  let built = null;
  followers.push(() => {
    const now = key();
    if (!built || built.key !== now) {
      const [outer, hadFocus] = [followers, node.contains(document.activeElement)];
      built = { key: now, followers: (followers = []) };
      node.replaceChildren(...present(build()));
      followers = outer;
      // The keyboard goes on from here, and not from the top of the page.
      if (hadFocus) node.focus({ preventScroll: true });
    }
    for (const follower of built.followers) follower();
  });
  node.tabIndex = -1;
  return node;
}

/** @type {(changes: Changes, attributes: Record<string, string | number>, ...children: Child[]) => HTMLAnchorElement} */
function link(changes, attributes, ...children) {
  const node = element("a", { href: addressWith(changes), ...attributes }, ...children);
  linkChanges.set(node, changes);
  return node;
}

/**
 * A box whose text is `name` in the address.
 * @type {(label: string, name: string) => HTMLInputElement}
 */
function searchBox(label, name) {
  const box = element("input", {
    type: "search",
    placeholder: `${label}  /`,
    "aria-label": label,
    spellcheck: "false",
  });
  box.addEventListener("input", () => go({ [name]: box.value }, { replaces: true }));
  follow([name], () => (box.value = address.get(name) ?? ""));
  return box;
}

/** @type {(name: string) => string} What a search box asks for. */
const query = (name) => (address.get(name) ?? "").trim().toLowerCase();

/**
 * Two buttons, of which the second puts `name` in the address.
 * @type {(name: string, ...sides: [label: string, hint: string][]) => HTMLElement}
 */
function toggle(name, ...sides) {
  const buttons = sides.map(([label, title], side) =>
    furnish(
      button(label, () => go({ [name]: side || null })),
      { title },
      [],
    ),
  );
  follow([name], () =>
    buttons.forEach((node, side) => (node.ariaPressed = String(address.has(name) === side > 0))),
  );
  return element("span", { class: "toggle", role: "group" }, ...buttons);
}

/** @type {() => [string, Element][]} The window, and each element that is named for its scrolling. */
const panes = () =>
  Array.from(document.querySelectorAll("[data-pane]"), (pane) => [
    pane.getAttribute("data-pane") ?? "",
    pane,
  ]);

const scrollPositions = () =>
  Object.fromEntries(panes().map(([name, pane]) => [name, pane.scrollTop]));

/** Scroll positions belong to a step of the history, and not to an address that may be shared. */
const saveScroll = () => history.replaceState(scrollPositions(), "");

/** Calls the followers now, and after each change of the address. */
function watchAddress() {
  const update = () => {
    address = new URLSearchParams(location.hash.slice(1));
    hideTooltip();
    for (const follower of followers) follower();
    for (const node of Array.from(document.links)) {
      const changes = linkChanges.get(node);
      if (changes) node.href = addressWith(changes);
    }
  };
  const restore = () => {
    const saved = history.state;
    update();
    for (const [name, pane] of panes()) pane.scrollTop = saved?.[name] ?? pane.scrollTop;
  };
  history.scrollRestoration = "manual";
  addEventListener("addresschange", update);
  addEventListener("popstate", restore);
  addEventListener("click", (event) => {
    const node = event.target instanceof Element && event.target.closest("a");
    const changes = node && linkChanges.get(node);
    if (!changes || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(changes);
  });
  // Browsers limit how often the history may be written.
  let timer = 0;
  const saveSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(saveScroll, 150);
  };
  addEventListener("scroll", saveSoon, { capture: true });
  restore();
}
