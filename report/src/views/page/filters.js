// The controls that choose a part of the profile, and the command that chooses the same.

/** @type {(word: string) => string} The word as a POSIX shell takes it. */
const quoted = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** @type {(filter: Filter) => string} */
function commandLine(filter) {
  const words = filter.options()?.map(([name, value]) => {
    if (value === null) return `--${name}`;
    return `--${name}${value.startsWith("-") ? "=" : " "}${quoted(value)}`;
  });
  return words?.length ? `opscope report ${words.join(" ")}` : "";
}

/**
 * A menu whose first choice is no filter.
 * @param {string} label
 * @param {[value: string, text: string][]} choices
 * @param {() => string | undefined} chosen What the address has, which may be none of the choices.
 * @param {(value: string) => Changes} changes
 * @returns {HTMLElement}
 */
function menu(label, choices, chosen, changes) {
  const select = element("select", { "aria-label": label });
  select.addEventListener("change", () => go(changes(select.value)));
  follow(FILTER_NAMES, () => {
    const value = chosen() ?? "";
    const all = new Map([["", "any"], ...choices]);
    if (!all.has(value)) all.set(value, value);
    select.replaceChildren(
      ...Array.from(all, ([value, text]) => element("option", { value }, text)),
    );
    select.value = value;
    select.classList.toggle("active", value !== "");
  });
  return element("label", {}, element("span", { class: "clipped" }, label), select);
}

/** @type {(groups: Group[]) => HTMLElement | false} */
function flagMenu(groups) {
  const flags = flagRows(groups).sort(([a], [b]) => a - b);
  /** @type {[string, string][]} */
  const choices = flags.map(([flag, name]) => [
    flagWord(flag, name),
    name ?? (flag ? `flag ${flag}` : "no flag set"),
  ]);
  const chosen = () => address.getAll("flag").join(", ");
  return flags.length > 1 && menu("Flag", choices, chosen, (flag) => ({ flag }));
}

/** @type {(key: string, word: string) => Changes} Puts `word`, if any, in the place of a key's. */
const atLabel = (key, word) => ({
  label: [...address.getAll("label").filter((other) => !other.startsWith(`${key}=`)), word],
});

/** @type {(groups: Group[]) => HTMLElement[]} A menu for each key. */
function labelMenus(groups) {
  /** @type {Map<string, [string, string][]>} */
  const keys = new Map();
  for (const [index] of labelRows(groups).sort(([a], [b]) => a - b)) {
    const [key, value] = data.labels[index];
    entry(keys, key, () => []).push([labelWord(index), value]);
  }
  return Array.from(keys, ([key, choices]) => {
    const chosen = () => address.getAll("label").find((word) => word.startsWith(`${key}=`));
    return menu(key, choices, chosen, (word) => atLabel(key, word));
  });
}

/** Boxes for the ends of the range, which do by keyboard what dragging does. */
function rangeBoxes() {
  const [min, max, step] = [edgeSeconds(0), edgeSeconds(SLICES.count), SLICES.nanoseconds / 1e9];
  const boxes = ["From", "To"].map((label) =>
    element("input", { type: "number", min, max, step, "aria-label": `${label}, in seconds` }),
  );
  const show = () => {
    const { first, end } = new Filter(address);
    [first, end].forEach((edge, side) => (boxes[side].value = String(edgeSeconds(edge))));
  };
  boxes.forEach((box, side) =>
    box.addEventListener("change", () => {
      const { first, end } = new Filter(address);
      const edge = box.value ? edgeAt(box.valueAsNumber) : side * SLICES.count;
      if (side === 0) go(atRange(Math.min(edge, end - 1), end));
      else go(atRange(first, Math.max(edge, first + 1)));
      show();
    }),
  );
  follow(["from", "to"], show);
  return element("span", { class: "range" }, "From", boxes[0], "to", boxes[1], "s");
}

/** @type {(scope: Scope) => Child[]} The controls for what a scope's samples can answer. */
function filterControls(scope) {
  const [can, groups] = [answers(scope), groupsOf(scope)];
  const clear = button("Clear filters", () => go(NO_FILTER));
  const command = element("code", {
    id: "command",
    class: "code",
    title: "The same selection in a terminal. Add the recording's file if it is not the default.",
  });
  follow(FILTER_NAMES, () => {
    clear.hidden = !Object.keys(NO_FILTER).some((name) => address.has(name));
    command.textContent = commandLine(new Filter(address));
  });
  const tallies =
    scope.talliedFlags &&
    muted("Firmware sent totals and no single samples, so they can be filtered only by VM.");
  const controls = [
    tallies,
    can.cpu &&
      toggle(
        "cpu",
        ["Wall", "All time, also waiting, preempted and idle"],
        ["CPU", "Only the time on a CPU"],
      ),
    can.range && rangeBoxes(),
    can.flag && flagMenu(groups),
    ...(can.label ? labelMenus(groups) : []),
    clear,
    command,
  ];
  return [element("div", { class: "controls" }, ...controls), can.range && new Timeline().node];
}

/** Fills the menu of VMs, which stays for as long as the page does. */
function furnishVmMenu() {
  const select = /** @type {HTMLSelectElement} */ (byId("vm"));
  const [all, ...others] = data.scopes;
  select.hidden = data.vmCount < 2;
  select.append(
    element("option", { value: "" }, all.name),
    ...others.map(({ vm, name }) => element("option", { value: String(vm) }, name)),
  );
  const rest = data.vmCount - others.length;
  if (rest > 0)
    select.append(element("option", { disabled: "" }, `${integer(rest)} more: export with --vm`));
  select.addEventListener("change", () => {
    const { functions } = wholeOf(data.scopes[select.selectedIndex]);
    const keepsFunction = functions.has(functionAt(address) ?? -1);
    go({ vm: select.value, ...(!keepsFunction && { function: null, line: null }) });
  });
}
