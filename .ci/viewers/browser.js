// What the tests of the page share: a browser, and ways to read a page as its user does.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

import { exported, run } from "./recordings.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

const browser = await chromium.launch({
  executablePath: run("which", ["chromium"]).trim(),
  // Chromium has no sandbox for root.
  chromiumSandbox: process.getuid() !== 0,
});
after(() => browser.close());

export const ROW = 22;

/**
 * A test on the page of a recording. It also fails if the page logs, throws or requests anything.
 * @param {string} name
 * @param {string} recording
 * @param {(page: Page, open: (address: string) => Promise<Page>) => Promise<void>} body `open` shows
 *   an address in another window, as someone does who was sent it.
 */
export function pageTest(name, recording, body) {
  test(name, async (context) => {
    const faults = [];
    /** @type {(address: string) => Promise<Page>} */
    async function open(address) {
      const page = await browser.newPage({ viewport: { width: 1300, height: 850 }, offline: true });
      context.after(() => page.close());
      page.setDefaultTimeout(60_000);
      const [file] = address.split("#");
      page.on("console", (message) => faults.push(message.text()));
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("request", (request) => request.url().startsWith(file) || faults.push(request.url()));
      await page.goto(address);
      await settled(page);
      return page;
    }
    const page = await open(pathToFileURL(exported(recording, "html", "html")).href);
    await body(page, open).finally(() => assert.deepEqual(faults, []));
  });
}

/** @type {(page: Page) => Promise<void>} */
export const settled = (page) =>
  page.evaluate(
    () =>
      new Promise((done) =>
        requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))),
      ),
  );

/** @type {(page: Page, name: string) => Promise<void>} */
export async function openTab(page, name) {
  await page.locator("#tabs").getByText(name).click();
  await page.locator("#tabs [aria-current]", { hasText: name }).waitFor();
  await settled(page);
}

/** @type {(page: Page | Locator, title: string) => Promise<string[]>} */
export async function column(page, title) {
  const index = (await page.locator("th").allTextContents()).indexOf(title);
  return page.locator(`td:nth-child(${index + 1})`).allTextContents();
}

/** @type {(text: string) => number} */
export const number = (text) => Number(text.replaceAll(",", ""));

/** @type {(page: Page) => Promise<number>} */
export const samplesInHeader = async (page) =>
  number(
    (await page.locator('#summary dt:text-is("Samples") + dd').innerText()).match(
      /^\d{1,3}(,\d{3})*/,
    )[0],
  );

/** @type {(page: Page) => Promise<string>} */
export const selectedFrame = (page) => page.locator(".flame-detail b").innerText();

/** @type {(page: Page, across: number, depth: number) => Promise<[number, number]>} */
export async function inFlame(page, across, depth) {
  const box = await page.locator("canvas").boundingBox();
  return [box.x + across * box.width, box.y + (depth + 0.5) * ROW];
}

/** @type {(page: Page, across: number, depth: number) => Promise<string | null>} */
export async function frameAt(page, across, depth) {
  await page.mouse.move(...(await inFlame(page, across, depth)));
  return (await page.locator("#tooltip").isVisible())
    ? page.locator("#tooltip strong").innerText()
    : null;
}

/** @type {(page: Page, name: string) => Locator} */
export const card = (page, name) => page.getByRole("region", { name, exact: true });

/** @type {(page: Page, ...titles: string[]) => Promise<string[][]>} Some columns, row by row. */
export async function rows(page, ...titles) {
  const columns = await Promise.all(titles.map((title) => column(page, title)));
  return columns[0].map((_, row) => columns.map((cells) => cells[row]));
}

/** @type {(page: Page) => Promise<number>} The line that is marked in the source. */
export const chosenLine = async (page) =>
  Number(await card(page, "Source").locator(".chosen .cell").last().innerText());

/**
 * Goes back or forward, and waits until the page has heard of it.
 * @type {(page: Page, steps: number) => Promise<void>}
 */
export async function travel(page, steps) {
  await page.evaluate(
    (steps) =>
      new Promise((done) => {
        addEventListener("popstate", () => done(null), { once: true });
        history.go(steps);
      }),
    steps,
  );
  await settled(page);
}

/** @type {(page: Page) => Promise<string>} Its address, which `page.url()` may lag behind. */
export const addressOf = (page) => page.evaluate(() => location.href);

/** @type {(page: Page, from: number, to: number) => Promise<void>} Between shares of its width. */
export async function dragTimeline(page, from, to) {
  await page.locator(".plot").scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator(".plot").boundingBox();
  await page.mouse.move(x + from * width, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 20, { steps: 3 });
  await page.mouse.up();
}
