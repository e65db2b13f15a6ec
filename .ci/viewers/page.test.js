import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

import { RECORDINGS, ask, exported, run } from "./recordings.js";

/** @typedef {import("playwright-core").Page} Page */

const browser = await chromium.launch({
  executablePath: run("which", ["chromium"]).trim(),
  // Chromium has no sandbox for root.
  chromiumSandbox: process.getuid() !== 0,
});
after(() => browser.close());

const ROW = 22;

/**
 * A test on a page, which also fails if the page logs, throws or requests anything.
 * @param {string} name
 * @param {() => string} path
 * @param {(page: Page) => Promise<void>} body
 */
function pageTest(name, path, body) {
  test(name, async (context) => {
    const page = await browser.newPage({ viewport: { width: 1300, height: 850 }, offline: true });
    context.after(() => page.close());
    const address = pathToFileURL(path()).href;
    const faults = [];
    page.on("console", (message) => faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("request", (request) => request.url() === address || faults.push(request.url()));
    await page.goto(address);
    await settled(page);
    await body(page).finally(() => assert.deepEqual(faults, []));
  });
}

/** @type {(recording: string) => () => string} */
const pageOf = (recording) => () => exported(recording, "html", "html");

/** @type {(page: Page) => Promise<void>} */
const settled = (page) =>
  page.evaluate(
    () =>
      new Promise((done) =>
        requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))),
      ),
  );

/** @type {(page: Page, name: string) => Promise<void>} */
async function openTab(page, name) {
  await page.locator("#tabs").getByText(name).click();
  await page.locator("#tabs [aria-current]", { hasText: name }).waitFor();
  await settled(page);
}

/** @type {(page: Page, title: string) => Promise<string[]>} */
async function column(page, title) {
  const index = (await page.locator("th").allTextContents()).indexOf(title);
  return page.locator(`td:nth-child(${index + 1})`).allTextContents();
}

/** @type {(text: string) => number} */
const number = (text) => Number(text.replaceAll(",", ""));

/** @type {(page: Page) => Promise<number>} */
const samplesInHeader = async (page) =>
  number(
    (await page.locator('#summary dt:text-is("Samples") + dd').innerText()).match(
      /^\d{1,3}(,\d{3})*/,
    )[0],
  );

/** @type {(page: Page) => Promise<string>} */
const selectedFrame = (page) => page.locator(".flame-detail b").innerText();

/** @type {(page: Page, across: number, depth: number) => Promise<[number, number]>} */
async function inFlame(page, across, depth) {
  const box = await page.locator("canvas").boundingBox();
  return [box.x + across * box.width, box.y + (depth + 0.5) * ROW];
}

/** @type {(page: Page, across: number, depth: number) => Promise<string | null>} */
async function frameAt(page, across, depth) {
  await page.mouse.move(...(await inFlame(page, across, depth)));
  return (await page.locator("#tooltip").isVisible())
    ? page.locator("#tooltip strong").innerText()
    : null;
}

for (const recording of RECORDINGS) {
  pageTest(
    `every tab opens, with the report's samples, for the ${recording} recording`,
    pageOf(recording),
    async (page) => {
      const report = ask("report", recording);
      assert.equal(await samplesInHeader(page), report.samples.total);
      for (const tab of await page.locator("#tabs a").allTextContents()) {
        await openTab(page, tab);
        assert.doesNotMatch(await page.locator("body").innerText(), /NaN|undefined|Infinity/);
        assert.notEqual(await page.locator("main .card").count(), 0);
      }
      if (recording === "empty") return;
      await openTab(page, "Functions");
      const columns = [
        await column(page, "Function"),
        await column(page, "Self samples"),
        await column(page, "Total samples"),
      ];
      const shown = columns[0].map((name, row) => [
        name,
        number(columns[1][row]),
        number(columns[2][row]),
      ]);
      const expected = report.functions.map(({ name, self, total }) => [name, self, total]);
      assert.deepEqual(shown.filter((row) => row[2] > 0).sort(), expected.sort());
    },
  );
}

pageTest("a click zooms the flame graph, and keys move in it", pageOf("search"), async (page) => {
  const first = await frameAt(page, 0.01, 3);
  assert.notEqual(await frameAt(page, 0.99, 3), first);
  await page.mouse.click(...(await inFlame(page, 0.01, 3)));
  assert.equal(await frameAt(page, 0.99, 3), first);
  assert.equal(await selectedFrame(page), first);

  await page.keyboard.press("Escape");
  assert.notEqual(await frameAt(page, 0.98, 3), first);
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"])
    await page.keyboard.press(key);
  const second = await selectedFrame(page);
  assert.notEqual(second, first);
  assert.equal(await frameAt(page, 0.01, 3), second);

  await page.mouse.dblclick(...(await inFlame(page, 0.5, 3)));
  assert.equal(await page.locator(".subject h2").innerText(), second);
  await page.goBack();
  await settled(page);
  assert.equal(await frameAt(page, 0.01, 3), second, "going back keeps the zoom");
});

pageTest("a search marks frames and gives their total", pageOf("search"), async (page) => {
  const picture = () => page.locator("canvas").evaluate((canvas) => canvas.toDataURL());
  const before = await picture();
  await page.keyboard.type("/TEXT.distance");
  const { total } = ask("report", "search").functions.find((row) => row.name === "text.distance");
  assert.equal(
    number((await page.locator("output").innerText()).match(/([\d,]+) sample/)[1]),
    total,
  );
  assert.notEqual(await picture(), before);
});

pageTest("tables sort and filter", pageOf("search"), async (page) => {
  await openTab(page, "Opcodes");
  const executed = ask("report", "search")
    .opcodes.map((row) => row.executed)
    .sort((a, b) => b - a);
  for (const expected of [executed, executed.toReversed()]) {
    await page.getByRole("button", { name: "Executed" }).click();
    assert.deepEqual((await column(page, "Executed")).map(number), expected);
  }
  await page.getByRole("searchbox").fill("newt");
  assert.deepEqual(await column(page, "Opcode"), ["NEWTABLE"]);
});

pageTest(
  "a click on a function shows its source and bytecode, shaded and counted",
  pageOf("search"),
  async (page) => {
    await openTab(page, "Functions");
    await page.getByRole("link", { name: "text.distance" }).click();
    const source = page.getByRole("region", { name: "Source" });
    await source.locator(".row:not(.outside)", { hasText: "function text.distance(" }).waitFor();
    const [line, pane] = [
      await source.locator(".chosen").boundingBox(),
      await source.boundingBox(),
    ];
    assert.ok(
      line.y > pane.y && line.y + line.height <= pane.y + pane.height,
      "its hottest line is in sight",
    );
    assert.match(await source.locator(".chosen.warm").innerText(), /^[\d.]+%\s+[\d,]+\s+\d+\s/);
    assert.notEqual(
      await page.getByRole("region", { name: "Bytecode" }).locator(".chosen.warm").count(),
      0,
    );
  },
);

pageTest(
  "a trace gives three charts, and sites that lead to their line",
  pageOf("search"),
  async (page) => {
    await openTab(page, "Heap");
    assert.equal(await page.locator(".chart svg").count(), 3);
    const [site] = ask("gc", "search").sites;
    await page.getByRole("link", { name: `search.lua:${site.line}`, exact: true }).click();
    assert.equal(
      await page
        .getByRole("region", { name: "Source" })
        .locator(".chosen .cell")
        .last()
        .innerText(),
      String(site.line),
    );
  },
);

pageTest("VMs can be seen one at a time", pageOf("merged"), async (page) => {
  for (const [index, recording] of ["merged", "search", "awkward"].entries()) {
    await page.getByLabel("VM", { exact: true }).selectOption({ index });
    assert.equal(await samplesInHeader(page), ask("report", recording).samples.total);
  }
});

pageTest("markup in names and source stays text", pageOf("awkward"), async (page) => {
  await openTab(page, "Functions");
  const places = await column(page, "Defined at");
  for (const name of ["</script><!--", "<b>bold</b>", "two\\x0alines", "caf\\xe9", "caf\\xe8"])
    assert.ok(places.includes(name), name);
  await page.locator("tr", { hasText: "<b>bold</b>" }).getByRole("link").click();
  await page.getByText("</script><img src=x onerror=console.error(1)> \\x1b[2J ÿ").waitFor();
  assert.equal(await page.locator("img").count(), 0);
});

pageTest("a long file opens at its hot line", pageOf("awkward"), async (page) => {
  await page.getByRole("link", { name: "long:50001" }).click();
  const source = page.getByRole("region", { name: "Source" });
  await source.locator(".chosen.warm", { hasText: "-- far down" }).waitFor();
  assert.ok((await source.locator(".row").count()) < 1000, "only rows near it are built");
});

pageTest("the theme follows the system, and its button", pageOf("empty"), async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.locator("#theme").click();
  assert.equal(await background(), light);
});

/** The search page with a tree of 200 stacks of 512 frames in place of its own. */
function pageOfHugeTree() {
  const path = exported("search", "html", "huge.html");
  const [start, json, end] = readFileSync(path, "utf8").split(/(?<=application\/json">)([^<]*)/);
  const data = JSON.parse(json);
  /** @type {(value: (depth: number, stack: number) => number) => number[]} */
  const nodes = (value) =>
    Array.from({ length: 200 * 512 }, (_, node) => value((node % 512) + 1, node >> 9));
  data.scopes[0].tree = {
    function: nodes((depth, stack) => (depth === 512 ? 0 : 1 + ((depth + stack) % 7))),
    depth: nodes((depth) => depth),
    samples: nodes(() => 1),
    nanoseconds: nodes((depth) => (depth === 512 ? 1e6 : 1)),
  };
  data.functions[0].name = "the leaf";
  writeFileSync(path, start + JSON.stringify(data).replaceAll("<", "\\u003c") + end);
  return path;
}

pageTest(
  "a tree of 100,000 nodes, 512 deep, scrolls, zooms and searches",
  pageOfHugeTree,
  async (page) => {
    const rows = await page.locator(".flame").evaluate((flame) => {
      flame.scrollTop = flame.scrollHeight;
      return flame.clientHeight;
    });
    await settled(page);
    const last = rows / ROW - 1;
    assert.equal(await frameAt(page, 0.5025, last), "the leaf");
    await page.mouse.click(...(await inFlame(page, 0.5025, last)));
    assert.equal(await selectedFrame(page), "the leaf");
    await openTab(page, "Opcodes");
    await openTab(page, "Overview");
    assert.equal(await frameAt(page, 0.1, last), "the leaf", "it keeps its place");
    await page.getByRole("searchbox").fill("the leaf");
    assert.match(await page.locator("output").innerText(), / 200 samples$/);
  },
);
