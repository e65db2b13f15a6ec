import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { FOLDER, RECORDINGS, ask, expectedFunctions, exported, run } from "./recordings.js";

/** @type {(...parameters: string[]) => string} */
function profiler(...parameters) {
  const environment = {
    PROFILER_CLI_SESSION_DIR: join(FOLDER, "sessions"),
    PROFILER_CLI_NO_SYMBOLICATE: "1",
  };
  return run("node_modules/.bin/profiler-cli", parameters, environment);
}

let sessions = 0;

/**
 * Loads a recording's export until the test ends, and returns a way to ask about it.
 * @type {(context: import("node:test").TestContext, recording: string, ...filter: string[]) => Promise<(...question: string[]) => any>}
 */
async function load(context, recording, ...filter) {
  const session = `session${sessions++}`;
  const viewer = (...question) => JSON.parse(profiler(...question, "--session", session, "--json"));
  context.after(() => profiler("stop", session));
  try {
    profiler("load", exported(recording, "firefox", "json", ...filter), "--session", session);
  } catch (error) {
    // The command gives its daemon half a second to start, which a busy machine overruns.
    if (!error.stderr?.includes("did not become ready")) throw error;
    await context.waitFor(() => viewer("status"), { interval: 500, timeout: 60_000 });
  }
  return viewer;
}

for (const recording of RECORDINGS) {
  test(`the Firefox Profiler gives the report's times for the ${recording} recording`, async (context) => {
    const viewer = await load(context, recording);
    const { threads } = viewer("thread", "list");
    assert.equal(threads.length, recording === "merged" ? 2 : 1);
    for (const { threadHandle, tid } of threads) {
      const report = ask("report", recording, "--vm", String(tid));
      const { functions } = viewer(
        "thread",
        "functions",
        "--thread",
        threadHandle,
        "--include-idle",
        "--limit",
        "0",
      );
      // The viewer counts base periods, of which a sample after missed ticks has several.
      const path = exported(recording, "firefox", "json", "--vm", String(tid));
      const period = JSON.parse(readFileSync(path, "utf8")).meta.interval / 1000;
      const idle = functions.find((row) => row.name === "[idle]")?.selfSamples ?? 0;
      assert.ok(idle >= report.samples.idle && idle > 0 === report.samples.idle > 0);
      const inPeriods = report.functions.map((row) => ({
        ...row,
        self: Math.round(row.self_seconds / period),
        total: Math.round(row.total_seconds / period),
      }));
      // The command takes all before a "!" for a library, and leaves that out of `name`.
      const rows = functions.map((row) => [
        row.nameWithLibrary,
        [row.selfSamples, row.totalSamples],
      ]);
      const expected = expectedFunctions({ functions: inPeriods, samples: { idle } });
      assert.deepEqual(Object.fromEntries(rows), expected);
    }
  });
}

test("the Firefox Profiler shows flags, collections and the heap", async (context) => {
  const viewer = await load(context, "search");
  const markers = JSON.stringify(viewer("thread", "markers"));
  const flags = ask("report", "search").flags.filter((flag) => flag.name);
  assert.notEqual(flags.length, 0);
  for (const name of [...flags.map((flag) => flag.name), "GC pause", "Major collection"]) {
    assert.ok(markers.includes(`"${name}"`), name);
  }
  const [memory] = viewer("counter", "list").counters;
  assert.deepEqual([memory.label, memory.unit], ["Memory", "bytes"]);
});

test("the Firefox Profiler gives a selection's CPU time, and shows its filter", async (context) => {
  const { name } = ask("report", "search").flags.find((flag) => flag.name);
  const filter = ["--cpu", "--flag", name];
  const viewer = await load(context, "search", ...filter);
  const [{ cpuMs }] = viewer("thread", "list").threads;
  const { seconds } = ask("report", "search", ...filter);
  // The viewer leaves out the first sample's CPU time.
  const path = exported("search", "firefox", "json", ...filter);
  const [firstMicros] = JSON.parse(readFileSync(path, "utf8")).threads[0].samples.threadCPUDelta;
  const error = cpuMs + firstMicros / 1000 - seconds * 1000;
  assert.ok(Math.abs(error) < 0.01, `${error} ms`);
  const notes = JSON.stringify(viewer("thread", "markers", "--search", "Selected by", "--list"));
  assert.ok(notes.includes(`Selected by ${filter.join(" ")}.`), notes);
});
