// The address holds the whole view: Back, a reload and someone else's window all show the same.

import assert from "node:assert/strict";

import {
  addressOf,
  card,
  dragTimeline,
  inFlame,
  openTab,
  pageTest,
  settled,
  travel,
} from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

/** @type {(page: Page) => Promise<unknown>} All that tells one view from another. */
async function view(page) {
  await settled(page);
  return page.evaluate(() => {
    const all = (selector, part) => Array.from(document.querySelectorAll(selector), part);
    return {
      title: document.title,
      text: all("header, #summary, #filters, #caveats, main", (node) => node.textContent),
      values: all("input, select", (control) => control.value),
      marked: all(
        '[aria-current], [aria-pressed="true"], [aria-sort], .chosen',
        (it) => it.textContent,
      ),
      range: all(".plot .selected", (range) => range.style.cssText),
      links: all("a", (link) => link.hash),
    };
  });
}

/** @type {(page: Page, across: number, depth: number) => Promise<void>} */
async function zoom(page, across, depth) {
  await page.locator(".flame").scrollIntoViewIfNeeded();
  await page.mouse.click(...(await inFlame(page, across, depth)));
}

/** @type {((page: Page) => Promise<unknown>)[]} Each is one step of the history. */
const STEPS = [
  (page) => zoom(page, 0.01, 2),
  (page) => page.getByLabel("VM", { exact: true }).selectOption({ index: 2 }),
  (page) => dragTimeline(page, 0.1, 0.9),
  (page) => page.getByRole("button", { name: "CPU" }).click(),
  async (page) => {
    await page.getByRole("button", { name: "Inverted" }).click();
    await page.getByRole("searchbox").pressSequentially("number_1");
  },
  (page) => zoom(page, 0.01, 1),
  (page) => page.getByLabel("Flag").selectOption("warm up"),
  (page) => page.getByLabel("route").selectOption("/cart"),
  async (page) => {
    await openTab(page, "Functions");
    await page.getByRole("button", { name: "Total", exact: true }).click();
    await page.getByRole("searchbox").fill("esc");
  },
  (page) => page.getByRole("link", { name: "escape" }).click(),
  async (page) => {
    await card(page, "Callers").getByRole("link").first().click();
    await card(page, "Source").locator(".listing").press("ArrowDown");
  },
];

pageTest(
  "Back, Forward, a reload and a shared address show each view again",
  "server",
  async (page, open) => {
    const views = [await view(page)];
    for (const step of STEPS) {
      await step(page);
      const now = await view(page);
      assert.notDeepEqual(now, views.at(-1), String(step));
      views.push(now);
      const shared = await open(await addressOf(page));
      assert.deepEqual(await view(shared), now, String(step));
      await shared.close();
    }
    await page.reload();
    assert.deepEqual(await view(page), views.at(-1));
    for (const expected of views.toReversed().slice(1)) {
      await travel(page, -1);
      assert.deepEqual(await view(page), expected);
    }
    await travel(page, STEPS.length);
    assert.deepEqual(await view(page), views.at(-1));
  },
);

pageTest("Back and a reload keep the scroll position", "server", async (page) => {
  const callers = card(page, "Callers").locator(".table");
  const positions = async () => [
    await page.evaluate(() => scrollY),
    await callers.evaluateAll((tables) => tables.map((table) => table.scrollTop)),
  ];
  await page.setViewportSize({ width: 1300, height: 500 });
  await openTab(page, "Functions");
  await page.getByRole("button", { name: "Function", exact: true }).click();
  await page.getByRole("button", { name: "Function", exact: true }).click();
  const escape = page.getByRole("link", { name: "escape" });
  await escape.focus();
  const inTable = await positions();
  assert.ok(inTable[0] > 500);
  await page.keyboard.press("Enter");
  await callers.getByRole("link").last().focus();
  const inCallers = await positions();
  assert.ok(inCallers[1][0] > 200);
  await page.keyboard.press("Enter");

  await travel(page, -1);
  assert.deepEqual(await positions(), inCallers);
  await travel(page, -1);
  assert.deepEqual(await positions(), inTable);
  await page.evaluate(() => scrollTo(0, 321));
  await page.waitForFunction(() => history.state.window === 321);
  await page.reload();
  assert.deepEqual(await positions(), [321, []]);
});

pageTest("an address that does not fit shows nothing false", "server", async (page, open) => {
  const file = page.url();
  const other = await open(`${file}#tab=source&function=gone@a.lua:1`);
  await other.getByText("This page has no function gone@a.lua:1").waitFor();
  for (const address of [
    "tab=x&zoom=x.y&from=x&to=-1",
    "tab=source&line=1e99",
    "flag=x&label=%zz",
    "from=9&to=1",
  ]) {
    await page.goto(`${file}#${address}`);
    await settled(page);
    assert.doesNotMatch(await page.locator("body").innerText(), /NaN|undefined|Infinity/, address);
  }
});
