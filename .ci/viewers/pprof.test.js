import assert from "node:assert/strict";
import { test } from "node:test";

import { RECORDINGS, ask, expectedFunctions, exported, run } from "./recordings.js";

/** @type {(path: string, ...options: string[]) => string} */
const pprof = (path, ...options) => run("go", ["tool", "pprof", ...options, path]);

/**
 * The total that pprof gives, and the flat and cumulative values of each of its rows.
 * @type {(path: string, ...options: string[]) => {total: number, rows: Record<string, [number, number]>}}
 */
function top(path, ...options) {
  const text = pprof(path, "-top", "-nodefraction=0", "-nodecount=0", ...options);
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
    // Only a function with a namesake has a place in its name, and that place has no dots.
    const bare = (rows) =>
      Object.entries(rows)
        .map(([name, samples]) => `${name.replace(/ \([^()]*\)$/, "")} ${samples}`)
        .sort();
    assert.deepEqual(bare(rows), bare(expectedFunctions(report)));
    assert.ok(!Object.keys(rows).some((name) => /\.lua(:\d+)?\)$/.test(name)));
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

test("pprof gives CPU time, flags and VMs", () => {
  const path = exported("merged", "pprof", "pb.gz");
  const samples = (...filter) => ask("report", "merged", ...filter).samples.total;
  const labelled = (label) =>
    top(path, "-sample_index=samples", `-tagfocus=${label}`, "-relative_percentages").total;
  const { name } = ask("report", "merged").flags.find((flag) => flag.name);
  assert.equal(labelled(`flag=^${name}$`), samples("--flag", name));
  assert.equal(labelled("vm_number=2"), samples("--vm", "2"));

  const onCpu = exported("merged", "pprof", "pb.gz", "--cpu");
  assert.match(pprof(onCpu, "-top"), /^Type: cpu$/m);
  assert.equal(top(onCpu, "-sample_index=samples").total, samples("--cpu"));
  assert.deepEqual(top(path, "-sample_index=cpu", "-unit=ns").total, top(onCpu, "-unit=ns").total);
});

test("pprof gives the heap of a window, with its start and its filter", () => {
  const from = ask("report", "search").seconds / 2;
  const filter = ["--from", from.toFixed(3)];
  const path = exported("search", "pprof-heap", "heap.pb.gz", ...filter);
  const { total } = ask("gc", "search", ...filter);
  assert.ok(total.bytes < ask("gc", "search").total.bytes);
  assert.equal(top(path, "-unit=B").total, total.bytes);
  assert.equal(top(path, "-sample_index=inuse_space", "-unit=B").total, total.live_bytes);
  assert.match(pprof(path, "-comments"), /^Selected by --from /);

  const start = (path) => Date.parse(pprof(path, "-raw").match(/^Time: (\S+ \S+ \S+)/m)[1]);
  const later = start(path) - start(exported("search", "pprof", "pb.gz"));
  assert.ok(Math.abs(later - from * 1000) <= 2, `${later} ms for ${from} s`);
});
