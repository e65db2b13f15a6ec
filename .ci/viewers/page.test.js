// The page's views.

import assert from "node:assert/strict";

import {
  ROW,
  card,
  chosenLine,
  column,
  frameAt,
  inFlame,
  number,
  openTab,
  pageTest,
  rows,
  samplesInHeader,
  selectedFrame,
  settled,
  travel,
} from "./browser.js";
import { RECORDINGS, ask } from "./recordings.js";

for (const recording of [...RECORDINGS, "mixed", "server", "crowd"]) {
  pageTest(
    `every tab opens, with the report's samples, for the ${recording} recording`,
    recording,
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
      const shown = (await rows(page, "Function", "Self samples", "Total samples")).map(
        ([name, ...samples]) => [name.replace(/ #\d+$/, ""), ...samples.map(number)],
      );
      const expected = report.functions.map(({ name, self, total }) => [name, self, total]);
      assert.deepEqual(shown.filter((row) => row[2] > 0).sort(), expected.sort());
    },
  );
}

pageTest("a click zooms the flame graph, and keys move in it", "search", async (page) => {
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
  await travel(page, -1);
  assert.equal(await frameAt(page, 0.01, 3), second, "going back keeps the zoom");
});

pageTest("a search marks frames and gives their total", "search", async (page) => {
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

pageTest("tables sort and filter", "search", async (page) => {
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
  "search",
  async (page) => {
    await openTab(page, "Functions");
    await page.getByRole("link", { name: "text.distance" }).click();
    const source = card(page, "Source");
    await source.locator(".row:not(.outside)", { hasText: "function text.distance(" }).waitFor();
    const [line, pane] = [
      await source.locator(".chosen").boundingBox(),
      await source.boundingBox(),
    ];
    assert.ok(
      line.y > pane.y && line.y + line.height <= pane.y + pane.height,
      "its hottest line is in sight",
    );
    assert.match(await source.locator(".chosen.warm").innerText(), /^[\d.]+%\s+[\d.]+%\s+[\d,]+\s/);
    assert.notEqual(await card(page, "Bytecode").locator(".chosen.warm").count(), 0);
  },
);

pageTest(
  "a trace gives three charts, and sites that lead to their line",
  "search",
  async (page) => {
    await openTab(page, "Heap");
    assert.equal(await page.locator(".chart svg").count(), 3);
    const [site] = ask("gc", "search").sites;
    await page.getByRole("link", { name: `search.lua:${site.line}`, exact: true }).click();
    assert.equal(await chosenLine(page), site.line);
  },
);

pageTest("markup in names and source stays text", "awkward", async (page) => {
  await openTab(page, "Functions");
  const places = await column(page, "Defined at");
  for (const name of ["</script><!--", "<b>bold</b>", "two\\x0alines", "caf\\xe9", "caf\\xe8"])
    assert.ok(places.includes(name), name);
  await page.locator("tr", { hasText: "<b>bold</b>" }).getByRole("link").click();
  await page.getByText("</script><img src=x onerror=console.error(1)> \\x1b[2J ÿ").waitFor();
  assert.equal(await page.locator("img").count(), 0);
});

pageTest("a long file opens at its hot line", "awkward", async (page) => {
  await page.getByRole("link", { name: "long:50001" }).click();
  const source = card(page, "Source");
  await source.locator(".chosen.warm", { hasText: "-- far down" }).waitFor();
  assert.ok((await source.locator(".row").count()) < 1000, "only rows near it are built");
});

pageTest("the theme follows the system, and its button", "empty", async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.locator("#theme").click();
  assert.equal(await background(), light);
});

pageTest("a site leads to its source when sampling was off", "allocations", async (page) => {
  assert.equal(await page.locator(".timeline, .toggle").count(), 0);
  await openTab(page, "Heap");
  const [site] = ask("gc", "allocations").sites;
  await page
    .getByRole("link", { name: `search.lua:${site.line}`, exact: true })
    .first()
    .click();
  assert.equal(await chosenLine(page), site.line);
  assert.match(await card(page, "Source").locator(".chosen.warm").innerText(), /^[\d.]+ [KM]iB/);
});

pageTest("a zoom far down a tree of 100,000 nodes shows the callees", "tower", async (page) => {
  const flame = page.locator(".flame");
  await flame.scrollIntoViewIfNeeded();
  // Row 493, which is `middle`, is the last in sight.
  const height = await flame.evaluate((flame, bottom) => {
    flame.scrollTop = bottom - flame.clientHeight;
    return flame.clientHeight;
  }, 494 * ROW);
  await settled(page);
  const last = height / ROW - 1;
  assert.equal(await frameAt(page, 0.5025, last), "middle");
  await page.mouse.click(...(await inFlame(page, 0.5025, last)));
  assert.equal(await selectedFrame(page), "middle");
  assert.equal(await frameAt(page, 0.1, last), "leaf");
  await openTab(page, "Opcodes");
  await openTab(page, "Overview");
  assert.equal(await frameAt(page, 0.1, last), "leaf", "it keeps its place");
  await page.getByRole("searchbox").fill("step");
  assert.match(await page.locator("output").innerText(), / 200 samples$/);
});

pageTest("the inverted graph has self times above their callers", "server", async (page) => {
  const { functions, calls } = ask("report", "server", "--callers", "escape");
  await page.getByRole("button", { name: "Inverted" }).click();
  const detail = async () =>
    number((await page.locator(".flame-detail").innerText()).match(/([\d,]+) sample/)[1]);
  await page.locator(".flame").press("ArrowDown");
  for (const { name, self } of functions.slice(0, 3)) {
    assert.deepEqual([await selectedFrame(page), await detail()], [name, self]);
    await page.keyboard.press("ArrowRight");
  }
  await page.keyboard.press("Escape");
  await page.keyboard.press("ArrowDown");
  while ((await selectedFrame(page)) !== "read") await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowDown");
  const { samples } = calls.find((call) => call.callee.name === "read");
  assert.deepEqual([await selectedFrame(page), await detail()], ["escape", samples]);
});

pageTest("every caller is listed, and leads to the line of its call", "server", async (page) => {
  await page.getByRole("link", { name: "escape", exact: true }).click();
  const callers = card(page, "Callers");
  const titles = await callers.locator("th").allTextContents();
  assert.deepEqual(titles, ["Caller", "Called at", "Of its total", "Of all"]);
  assert.equal(await callers.locator("tbody tr").count(), 25);
  await callers.getByRole("link", { name: "handle_request_number_7" }).click();
  assert.equal(await chosenLine(page), 30, "its hottest line is 31");
  const inWindow = (row) => row.getBoundingClientRect().bottom <= innerHeight;
  assert.ok(await card(page, "Source").locator(".chosen").evaluate(inWindow));
  const callees = await rows(card(page, "Callees"), "Callee", "Called at");
  assert.deepEqual(callees.sort(), [
    ["[gc] ", "line 31"],
    ["escape request_handlers.lua:101", "line 30"],
  ]);
});

pageTest("functions of one name are told apart", "server", async (page) => {
  await openTab(page, "Source");
  await page.getByRole("searchbox").fill("setup");
  const places = await page.locator(".sidebar .row bdi").allInnerTexts();
  assert.deepEqual(places.sort(), ["cart/init.lua:1", "login/init.lua:1"]);
});

pageTest("the filter of lines searches their text", "server", async (page) => {
  await openTab(page, "Lines");
  await page.getByRole("searchbox").fill("SPIN(17");
  assert.deepEqual(await column(page, "Line"), ["request_handlers.lua:71spin(17)"]);
});

pageTest("sorting the hottest functions keeps the same eight", "server", async (page) => {
  const hottest = card(page, "Hottest functions");
  const before = await column(hottest, "Function");
  await hottest.getByRole("button", { name: "Function" }).click();
  const after = await column(hottest, "Function");
  assert.notDeepEqual(after, before);
  assert.deepEqual(after.sort(), before.sort());
});

for (const recording of ["server", "search"]) {
  pageTest(
    `names are whole in a narrow window, for the ${recording} recording`,
    recording,
    async (page) => {
      await page.setViewportSize({ width: 800, height: 700 });
      for (const tab of await page.locator("#tabs a").allTextContents()) {
        await openTab(page, tab);
        const cut = await page.evaluate(() => {
          const isCut = (node) => node.scrollWidth > node.clientWidth + 1;
          const boxes = document.querySelectorAll("html, td.text, .subject *, .sidebar .clipped");
          // A name in a narrow column would be whole, but on many lines.
          const isTall = (name) => name.getClientRects().length > 2;
          const names = document.querySelectorAll("td.text a, td.text .muted[title]");
          const found = [...[...boxes].filter(isCut), ...[...names].filter(isTall)];
          return found.map((node) => node.textContent.slice(0, 80));
        });
        assert.deepEqual(cut, [], tab);
      }
    },
  );
}

pageTest("a few keys reach the callers and the list of functions", "server", async (page) => {
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  /** @type {(selector: string, most: number) => Promise<void>} */
  async function tabTo(selector, most) {
    for (let presses = 0; (await page.locator(`${selector}:focus`).count()) === 0; presses++) {
      assert.ok(presses < most, `${selector} is over ${most} presses away`);
      await page.keyboard.press("Tab");
    }
  }
  await page.getByRole("link", { name: "escape", exact: true }).press("Enter");
  await tabTo('[aria-label="Callers"] a', 7);
  await page.keyboard.press("End");
  await page.keyboard.press("ArrowUp");
  const caller = await focused();
  assert.equal(caller, await card(page, "Callers").locator("td.text a").last().innerText());
  await page.keyboard.press("Enter");
  assert.equal(await page.locator(".subject h2").innerText(), caller);

  await tabTo('[aria-label="Source"] .listing', 14);
  const line = await chosenLine(page);
  await page.keyboard.press("ArrowDown");
  assert.equal(await chosenLine(page), line + 1);
  await tabTo(".sidebar a", 4);
  assert.ok((await focused()).startsWith(caller));
});
