// Under each filter, the page has the figures of the command that it shows.

import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { card, dragTimeline, number, openTab, pageTest, rows, samplesInHeader } from "./browser.js";
import { FOLDER, ask, run } from "./recordings.js";

/** @typedef {import("playwright-core").Page} Page */

/** @type {(page: Page) => Promise<string>} */
const command = (page) => page.locator("#command").textContent();

/** @type {(page: Page) => Promise<string[]>} The command's options, as a shell splits them. */
async function options(page) {
  const words = run("sh", ["-c", `printf '%s\\n' ${await command(page)}`]);
  return words.trimEnd().split("\n").slice(2);
}

/** @type {(text: string, seconds: number, what: string) => void} The page shows three digits. */
function assertTime(text, seconds, what) {
  const [value, unit] = text.split(" ");
  const shown = number(value) * ({ ns: 1e-9, µs: 1e-6, ms: 1e-3 }[unit] ?? 1);
  assert.ok(Math.abs(shown - seconds) <= seconds * 0.00501, `${what}: ${text}, not ${seconds} s`);
}

/** @type {(page: Page, tab: string, ...titles: string[]) => Promise<string[][]>} */
async function table(page, tab, ...titles) {
  if ((await page.locator("#tabs").getByText(tab).count()) === 0) return [];
  await openTab(page, tab);
  return rows(page, ...titles);
}

/** @type {(shown: (string | number)[][], expected: (string | number)[][]) => void} */
function assertRows(shown, expected) {
  const sampled = (rows) =>
    rows
      .map(([name, ...rest]) => [name, ...rest.map((it) => number(String(it)))])
      .filter((row) => row.at(-1) > 0)
      .sort();
  assert.deepEqual(sampled(shown), sampled(expected));
}

/** @type {(page: Page, recording: string, expected: string) => Promise<void>} */
async function assertAgrees(page, recording, expected) {
  assert.equal(await command(page), expected && `opscope report ${expected}`);
  const report = ask("report", recording, ...(await options(page)));
  assert.equal(await samplesInHeader(page), report.samples.total);
  const figure = (name) => page.locator(`#summary dt:text-is("${name}") + dd`);
  assertTime(await figure("Duration").innerText(), report.seconds, "the length");
  assert.equal(await figure("CPU time").count(), report.cpu_seconds === null ? 0 : 1);
  if (report.cpu_seconds !== null)
    assertTime(await figure("CPU time").innerText(), report.cpu_seconds, "the CPU time");

  assertRows(
    await table(page, "Functions", "Function", "Self samples", "Total samples"),
    report.functions.map(({ name, self, total }) => [name, self, total]),
  );
  const [hottest] = report.functions;
  const times = await rows(page, "Function", "Self samples", "Self time");
  const isHottest = ([name, self]) => name === hottest.name && number(self) === hottest.self;
  assertTime(times.find(isHottest)[2], hottest.self_seconds, hottest.name);
  const lines = await table(page, "Lines", "Samples");
  const places = await page.locator(".place a").evaluateAll((all) => all.map((it) => it.title));
  assertRows(
    lines.map(([samples], row) => [places[row], samples]),
    report.lines.map(({ file, line, samples }) => [`${file}:${line}`, samples]),
  );
  assertRows(
    await table(page, "Opcodes", "Opcode", "In helpers", "Samples"),
    report.opcodes.map((it) => [it.name, it.helper_samples, it.samples]),
  );
  assertRows(
    await table(page, "Labels", "Value", "Samples"),
    report.labels.map(({ value, samples }) => [value, samples]),
  );
}

/** @type {(page: Page, expected: string) => Promise<void>} The same, with flags and calls. */
async function assertServerAgrees(page, expected) {
  await assertAgrees(page, "server", expected);
  const { calls, flags } = ask("report", "server", "--callers", "escape", ...(await options(page)));
  assertRows(
    await table(page, "Flags", "Flag", "Samples"),
    flags.map(({ flag, samples }) => [String(flag), samples]),
  );
  await openTab(page, "Functions");
  await page.getByRole("link", { name: "escape", exact: true }).click();
  const callers = await card(page, "Callers")
    .locator("tbody tr")
    .evaluateAll((rows) =>
      rows.map((row) => [
        row.querySelector("a").textContent,
        row.cells[1].textContent.replace("line ", ""),
        row.querySelector("td:last-child span").title.match(/([\d,]+) sample/)[1],
      ]),
    );
  const toEscape = calls.filter((call) => call.callee.name === "escape");
  assertRows(
    callers,
    toEscape.map((call) => [call.caller.name, call.line, call.samples]),
  );
}

/** @type {(page: Page, menu: string, choice: string | {index: number}) => Promise<unknown>} */
const choose = (page, menu, choice) => page.getByLabel(menu, { exact: true }).selectOption(choice);

/** @type {(page: Page, name: string) => Promise<void>} */
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** @type {(page: Page, end: "From" | "To", seconds: string) => Promise<void>} */
async function type(page, end, seconds) {
  await page.getByLabel(`${end}, in seconds`).fill(seconds);
  await page.keyboard.press("Enter");
}

pageTest("a range is dragged out, moved, resized and typed", "server", async (page) => {
  await assertServerAgrees(page, "");
  await dragTimeline(page, 0.4525, 0.2025);
  await assertServerAgrees(page, "--from 2 --to 4.55");
  await dragTimeline(page, 0.3, 0.55);
  await assertServerAgrees(page, "--from 4.5 --to 7.05");
  await dragTimeline(page, 0.705, 0.55);
  await assertServerAgrees(page, "--from 4.5 --to 5.5");
  await type(page, "To", "");
  await type(page, "From", "5.01");
  await assertServerAgrees(page, "--from 5");
});

pageTest("CPU time, flags, labels and VMs filter alone and together", "server", async (page) => {
  const steps = [
    [() => press(page, "CPU"), "--cpu"],
    [() => choose(page, "Flag", "warm up"), "--flag 'warm up'"],
    [() => choose(page, "user", "it's me"), "--label 'user=it'\\''s me'"],
    [() => choose(page, "VM", { index: 2 }), "--vm 2"],
  ];
  for (const [step, expected] of steps) {
    await step();
    await assertServerAgrees(page, expected);
    if (expected !== "--vm 2") await press(page, "Clear filters");
  }
  await press(page, "CPU");
  await type(page, "From", "3");
  await choose(page, "Flag", "flag 18");
  await choose(page, "user", "you");
  await openTab(page, "Labels");
  await page.getByRole("link", { name: "/cart" }).click();
  await assertServerAgrees(
    page,
    "--vm 2 --cpu --from 3 --flag 18 --label user=you --label route=/cart",
  );
});

pageTest("a real run agrees under CPU time and a flag", "search", async (page) => {
  await press(page, "CPU");
  await assertAgrees(page, "search", "--cpu");
  await press(page, "Wall");
  const { name } = ask("report", "search").flags.find((flag) => flag.name);
  await choose(page, "Flag", name);
  await assertAgrees(page, "search", `--flag ${name}`);
  await openTab(page, "Heap");
  await page.getByText("Not in this selection").waitFor();
});

pageTest("the command includes the filter of the export", "server", async (_, open) => {
  const path = join(FOLDER, "part.html");
  const filter = ["--last", "6", "--flag", "16", "--flag", "18", "--ignore", "setup"];
  run(process.env.OPSCOPE_COMMAND, [
    "export",
    join(FOLDER, "server"),
    "-f",
    "html",
    "-o",
    path,
    ...filter,
  ]);
  const page = await open(pathToFileURL(path).href);
  await assertServerAgrees(page, filter.join(" "));
  await type(page, "To", "8");
  await choose(page, "Flag", "flag 18");
  await assertServerAgrees(page, "--ignore setup --from 4 --to 8 --flag 18");
});

pageTest("a filter that matches nothing says so", "server", async (page) => {
  await choose(page, "route", "/login");
  await choose(page, "user", "it's me");
  await page.getByText("Nothing matches the filters").waitFor();
  await page.getByRole("link", { name: "Clear the filters" }).click();
  assert.equal(await samplesInHeader(page), ask("report", "server").samples.total);
});

pageTest(
  "each VM has its own figures, and firmware's totals have no filters",
  "mixed",
  async (page, open) => {
    const { vms, samples } = ask("report", "mixed");
    for (const [index, { vm }] of vms.entries()) {
      await choose(page, "VM", { index: index + 1 });
      assert.equal(
        await samplesInHeader(page),
        ask("report", "mixed", "--vm", `${vm}`).samples.total,
      );
    }
    await assertAgrees(page, "mixed", `--vm ${vms.at(-1).vm}`);
    assert.equal(await page.locator("#filters").locator(".timeline, .toggle, select").count(), 0);
    await page.getByText("Firmware sent totals").waitFor();

    const asked = await open(`${page.url().split("#")[0]}#cpu=1&vm=99`);
    assert.equal(await samplesInHeader(asked), samples.total);
    assert.match(
      await asked.locator("#caveats").innerText(),
      /VM 99 cannot[^]*cannot answer --cpu/,
    );
  },
);

pageTest("the title, counters and source follow the VM", "merged", async (page) => {
  const names = await page.getByLabel("VM", { exact: true }).locator("option").allTextContents();
  assert.match(names.join("\n"), /^All 2 VMs\n.*search\.lua.*\n.*awkward\.lua/);
  await choose(page, "VM", { index: 1 });
  await openTab(page, "Counters");
  await openTab(page, "Functions");
  await page.getByRole("link", { name: "text.distance" }).click();
  await choose(page, "VM", { index: 2 });
  assert.match(await page.locator("h1").innerText(), /^\S*awkward\.lua$/);
  assert.doesNotMatch(await page.locator(".subject").innerText(), /search\.lua/);
  assert.doesNotMatch(await page.locator("#tabs").innerText(), /Counters|Heap/);
  assert.equal(await samplesInHeader(page), ask("report", "awkward").samples.total);
});

pageTest("totals are exact in a pruned tree, or said to fall short", "evaluator", async (page) => {
  await assertAgrees(page, "evaluator", "");
  assert.doesNotMatch(await page.locator("#caveats").innerText(), /fall short/);
  await type(page, "From", "1");
  assert.match(await page.locator("#caveats").innerText(), /fall short/);
  assertRows(
    await table(page, "Functions", "Function", "Self samples"),
    ask("report", "evaluator", "--from", "1").functions.map(({ name, self }) => [name, self]),
  );
});

pageTest("10,000 VMs and labels make a small page", "crowd", async (page) => {
  assert.ok((await page.content()).length < 1_000_000);
  await page
    .locator("#vm option:disabled", { hasText: "9,969 more" })
    .waitFor({ state: "attached" });
  await choose(page, "id", "3000");
  await assertAgrees(page, "crowd", "--label id=3000");
  await page.getByText("heaviest 256 of 10,000 labels").waitFor();
});

pageTest("at a lowered rate shares go by time, and labels have counts", "daemon", async (page) => {
  await assertAgrees(page, "daemon", "");
  assert.match(await page.locator("#caveats").innerText(), /lowered its rate/);
  assert.deepEqual(await table(page, "Functions", "Function", "Self"), [
    ["poll", "60.0%"],
    ["serve", "30.0%"],
    ["start", "10.0%"],
  ]);
  const counts = () => table(page, "Labels", "Value", "Count", "Each");
  assert.deepEqual(await counts(), [["/cart", "200", "30 ms"]]);
  await page.locator("#vm").selectOption("VM 2: main · worker.lua · process 71");
  assert.deepEqual(await counts(), [["/cart", "100", "30 ms"]]);
  await type(page, "From", "2");
  await assertAgrees(page, "daemon", "--vm 2 --from 2");
  assert.equal(await page.getByRole("columnheader", { name: "Each" }).count(), 0);
});
