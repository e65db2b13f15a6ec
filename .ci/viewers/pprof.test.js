import assert from "node:assert/strict";
import { test } from "node:test";

import { RECORDINGS, ask, expectedFunctions, exported, run } from "./recordings.js";

/**
 * The total that pprof gives, and the flat and cumulative values of each of its rows.
 * @type {(path: string, ...options: string[]) => {total: number, rows: Record<string, [number, number]>}}
 */
function top(path, ...options) {
  const text = run("go", [
    "tool",
    "pprof",
    "-top",
    "-nodefraction=0",
    "-nodecount=0",
    ...options,
    path,
  ]);
  const rows = Array.from(text.matchAll(/^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)$/gm));
  return {
    total: Number(text.match(/ of (\d+)\w* total/)[1]),
    rows: Object.fromEntries(
      rows.map(([, flat, cumulative, name]) => [name, [Number(flat), Number(cumulative)]]),
    ),
  };
}

for (const recording of RECORDINGS) {
  test(`pprof gives the report's samples for the ${recording} recording`, () => {
    const report = ask("report", recording);
    const { total, rows } = top(exported(recording, "pprof", "pb.gz"), "-sample_index=samples");
    assert.equal(total, report.samples.total);
    assert.deepEqual(rows, expectedFunctions(report));
  });
}

test("pprof gives the states, lines and allocations", () => {
  const path = exported("search", "pprof", "pb.gz");
  const [report, gc] = [ask("report", "search"), ask("gc", "search")];
  const labelled = (states) =>
    top(path, "-sample_index=samples", `-tagfocus=state=${states}`, "-relative_percentages").total;
  // A sample that was off the CPU has that for its label, in place of its state.
  const { total, idle, helper, waiting, preempted } = report.samples;
  assert.equal(labelled("vm,helper,host"), total - idle - waiting - preempted);
  const running = labelled("helper");
  assert.ok(running > 0 && running <= helper && running >= helper - waiting - preempted);

  const sum = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);
  assert.equal(top(path, "-sample_index=alloc_objects").total, sum(gc.kinds, "allocated"));
  assert.equal(top(path, "-sample_index=alloc_space", "-unit=B").total, sum(gc.kinds, "bytes"));
  assert.equal(top(path, "-sample_index=inuse_objects").total, sum(gc.sites, "live"));

  const [site] = gc.sites;
  const lines = Object.entries(top(path, "-sample_index=inuse_space", "-unit=B", "-lines").rows);
  assert.equal(
    lines.find(([name]) => name.endsWith(` ${site.file}:${site.line}`))[1][0],
    site.live_bytes,
  );
});
