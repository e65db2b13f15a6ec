// The recordings that `.ci/checks/viewers` makes, and what opscope itself says about them.

import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";

/** @typedef {{name: string, file: string | null, line: number | null, self: number, total: number}} FunctionRow */
/** @typedef {{samples: Record<string, number>, functions: FunctionRow[], [key: string]: any}} Report */

export const FOLDER = process.env.RECORDINGS;
export const RECORDINGS = ["search", "awkward", "empty", "merged"];

/** @type {(program: string, parameters: string[], environment?: Record<string, string>) => string} */
export function run(program, parameters, environment = {}) {
  const env = { ...process.env, ...environment };
  return execFileSync(program, parameters, {
    env,
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 1 << 28,
  });
}

/** @type {(command: "report" | "gc", recording: string, ...more: string[]) => Report} */
export const ask = (command, recording, ...more) =>
  JSON.parse(
    run(process.env.OPSCOPE_COMMAND, [command, join(FOLDER, recording), "--json", ...more]),
  );

/**
 * Exports a recording once with each `filter`, and returns the path of the export.
 * @type {(recording: string, format: string, extension: string, ...filter: string[]) => string}
 */
export function exported(recording, format, extension, ...filter) {
  const path = join(FOLDER, `${recording}${encodeURIComponent(filter.join(""))}.${extension}`);
  if (existsSync(path)) return path;
  const options = ["--format", format, "-o", path, ...filter];
  run(process.env.OPSCOPE_COMMAND, ["export", join(FOLDER, recording), ...options]);
  return path;
}

/**
 * The self and total samples that a viewer must show under each label.
 * @type {(report: Report) => Record<string, [number, number]>}
 */
export function expectedFunctions({ functions, samples: { idle } }) {
  const rows = functions.map(({ name, file, line, self, total }) => {
    const place = line ? `${file}:${line}` : file;
    return [place ? `${name} (${place})` : name, [self, total]];
  });
  return Object.fromEntries(idle ? [...rows, ["[idle]", [idle, idle]]] : rows);
}
