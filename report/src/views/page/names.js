// What functions and lines are called, so that no two look alike.

/** For each file, as little of the end of its path as tells it from the others. */
const SHORT_FILES = (() => {
  const files = new Set(data.functions.flatMap(({ file }) => (file === null ? [] : [file])));
  // A name such as `[string "a/b"]` or `<a/b>` is no path.
  /** @type {(file: string) => string[]} */
  const ends = (file) =>
    (/^[^[<]*\//.exec(file)?.[0].split("/") ?? [""])
      .map((_, folders) => file.split("/").slice(folders).join("/"))
      .reverse();
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const end of [...files].flatMap(ends)) uses.set(end, (uses.get(end) ?? 0) + 1);
  return new Map(
    Array.from(files, (file) => [file, ends(file).find((end) => uses.get(end) === 1) ?? file]),
  );
})();

/** @type {(file: string | null, line: number) => string} */
const placeText = (file, line) =>
  file === null ? (line ? `line ${line}` : "") : line ? `${file}:${line}` : file;

/** @type {(id: number, line?: number) => string} */
const fullPlace = (id, line = data.functions[id].line) => placeText(data.functions[id].file, line);

/** @type {(id: number, line?: number) => string} */
const shortPlace = (id, line = data.functions[id].line) =>
  placeText(SHORT_FILES.get(data.functions[id].file ?? "") ?? data.functions[id].file, line);

/**
 * For each function: its `name`, with `#2` if an earlier one has that name at the same place; whether
 * another has that name anywhere; and its `key` in an address, which also fits a later recording.
 */
const NAMES = (() => {
  /** @type {Map<string, number>[]} */
  const [names, keys] = [new Map(), new Map()];
  for (const { name } of data.functions) names.set(name, (names.get(name) ?? 0) + 1);
  return data.functions.map(({ name }, id) => {
    const place = fullPlace(id) && `@${fullPlace(id)}`;
    const uses = (keys.get(name + place) ?? 0) + 1;
    keys.set(name + place, uses);
    const distinct = uses > 1 ? `${name} #${uses}` : name;
    return { name: distinct, isShared: names.get(name) !== 1, key: distinct + place };
  });
})();

/** @type {(id: number) => string} */
const functionTitle = (id) => `${NAMES[id].name} ${fullPlace(id)}`.trim();

/** @type {(id: number, query: string) => boolean} */
const matchesFunction = (id, query) => functionTitle(id).toLowerCase().includes(query);

/** @type {(id: number) => number} A hash of a function's key. */
function functionHash(id) {
  let hash = 0;
  for (const character of NAMES[id].key)
    hash = Math.imul(hash ^ (hash >>> 15) ^ (character.codePointAt(0) ?? 0), 0x9e3779b1);
  return hash >>> 0;
}

/** @type {(address: URLSearchParams) => number | undefined} The function that it names. */
function functionAt(address) {
  const key = address.get("function");
  const id = NAMES.findIndex((name) => name.key === key);
  return id < 0 ? undefined : id;
}

/** @type {(id: number, line?: number) => Changes} */
const atSource = (id, line) => ({ tab: "source", function: NAMES[id].key, line: line || null });

/** @type {(id: number, line?: number) => HTMLElement} */
const functionLink = (id, line) =>
  link(atSource(id, line), { title: functionTitle(id) }, NAMES[id].name);

/** @type {(id: number, line?: number) => HTMLElement} A link, and where the function is defined. */
const placedFunctionLink = (id, line) =>
  element("span", {}, functionLink(id, line), " ", muted(shortPlace(id)));

/** @type {(place: Place) => string} */
function lineText({ function: id, line }) {
  const source = id === null ? null : data.functions[id].source;
  return source === null ? "" : (data.sources[source][line - 1] ?? "").trim().slice(0, 200);
}

/**
 * Text that sorts places by file, and then by the value of the line.
 * @type {(place: Place) => string}
 */
const placeOrder = ({ label }) => label.replace(/\d+$/, (line) => line.padStart(10));

/**
 * A line of source: where it is, and its text if the recording has that.
 * @type {(place: Place) => HTMLElement}
 */
function placeLink(place) {
  const { function: id, line, label } = place;
  if (id === null) return element("span", {}, label);
  return element(
    "span",
    { class: "place" },
    link(atSource(id, line), { title: label }, shortPlace(id, line) || label),
    element("span", { class: "muted code clipped" }, lineText(place)),
  );
}
