// The shape of the data that `page.rs` puts in the page. Only the type checker reads this file.

/**
 * Samples, and the nanoseconds that they stand for. Shares go by time.
 * @typedef {[samples: number, nanoseconds: number]} Weight
 */

/**
 * @typedef {object} Data
 * @property {Option[]} options The filter that the page was exported with.
 * @property {boolean} picksSamples Whether that keeps only some samples of a stretch of time.
 * @property {FunctionInfo[]} functions
 * @property {string[][]} sources The lines of each text.
 * @property {{function: number[], back: number[], pruned: number | null}} tree For each node from 1,
 *   its function and how many nodes back its parent is; and the function `[pruned]`.
 * @property {{function: number, all: Weight, onCpu: Weight, lines: [number, Weight][]}[]} totals
 *   Like `calls`, these are for all samples, and exact even where the tree is pruned.
 * @property {[caller: number, line: number, callee: number, all: Weight, onCpu: Weight][]} calls
 * @property {{start: number, nanoseconds: number, count: number, joined: number} | null} slices
 * @property {[flag: number, name: string | null][]} flags
 * @property {[key: string, value: string][]} labels Those that can be chosen.
 * @property {number} labelCount
 * @property {number} vmCount
 * @property {[id: number | null, instruction: number | null, opcode: string | null][]} places
 * @property {Group[]} groups
 * @property {Scope[]} scopes All VMs together, and then each that can be chosen.
 */

/** @typedef {[name: string, value: string | null]} Option An option of the command. */

/**
 * @typedef {object} FunctionInfo
 * @property {string} name
 * @property {"code" | "native" | "helper" | "placeholder"} kind
 * @property {string | null} file
 * @property {number} line
 * @property {number} lastLine
 * @property {number} text The same for all functions whose lines are in one text.
 * @property {number | null} source
 * @property {string | null} omission Why its source was left out, if it was.
 * @property {[offset: number, line: number, opcode: string, operands: string][]} instructions
 */

/**
 * Samples that every filter keeps or leaves out together.
 * @typedef {object} Group
 * @property {number | null} vm Its VM's number, if that VM can be chosen.
 * @property {number} slice
 * @property {number | null} flag An index into `Data.flags`.
 * @property {number[]} labels Indexes into `Data.labels`.
 * @property {"interpreter" | "jit" | "helper" | "host" | "idle"} state
 * @property {"waiting" | "preempted"} [status] Why its thread was off a CPU.
 * @property {Weight} weight
 * @property {number} periods The base periods that have a sample.
 * @property {number} missed The base periods that were missed just before those.
 * @property {number} due The nanoseconds of both.
 * @property {Cells} stacks By the node in which a stack ends.
 * @property {Cells} places By index into `Data.places`.
 */

/**
 * Samples by a number, which is the sum of the steps so far. The times are in a unit of so many
 * nanoseconds, and are left out if each sample is one unit.
 * @typedef {[steps: number[], samples: number[], unit: number, times: number[] | null]} Cells
 */

/**
 * What cannot be added up from groups, for all VMs together or for one.
 * @typedef {object} Scope
 * @property {number | null} vm
 * @property {string} name
 * @property {string} program
 * @property {number | null} started Milliseconds since 1970.
 * @property {number} nanoseconds
 * @property {[from: number, to: number][]} spans The time that it has of each run.
 * @property {number | null} cpuNanoseconds
 * @property {{asked: number | null, achieved: number | null, byHand: boolean, lowered: boolean}} hz
 * @property {number} missed
 * @property {Weighing | null} weighing Known if it is in one run.
 * @property {Record<"time" | "waiting" | "preempted" | "cpu", boolean>} tells What samples tell.
 * @property {string[]} caveats
 * @property {string[]} notes What the recorder did on purpose.
 * @property {([count: number, divides: boolean] | null)[]} labelCounts For each of `Data.labels`, how
 *   often it was set, and whether its time may be divided by that.
 * @property {[flag: number, name: string | null, weight: Weight][] | null} talliedFlags The flags,
 *   if firmware sent totals and no single samples.
 * @property {Counter[]} counters
 * @property {Counts | null} counts
 * @property {Heap | null} heap
 */

/**
 * @typedef {object} Weighing
 * @property {number} rate The base periods in a second.
 * @property {number} period The nanoseconds that one weighs in the data.
 * @property {[taken: number, late: number, lateBefore: number][]} slices Before they were joined.
 */

/** @typedef {{name: string, value: number | null, note: string}} Counter */

/**
 * @typedef {object} Counts
 * @property {number} executed
 * @property {FunctionCounts[]} functions
 * @property {OpcodeCounts[]} opcodes
 * @property {{first: string, second: string, executed: number}[]} pairs
 */

/**
 * @typedef {object} FunctionCounts
 * @property {number} function
 * @property {number} calls
 * @property {number} executed
 * @property {number[]} instructions
 * @property {[line: number, entered: number][]} lines
 */

/**
 * @typedef {object} OpcodeCounts
 * @property {string} name
 * @property {number} executed
 * @property {number | null} nanosecondsEach
 * @property {boolean} patched
 */

/**
 * @typedef {object} Place
 * @property {string} label
 * @property {number | null} function
 * @property {number} line
 */

/**
 * @typedef {object} Heap
 * @property {number | null} peak
 * @property {number | null} final
 * @property {KindRow | null} all
 * @property {{minor: number, major: number}} collections
 * @property {{count: number, total: number, median: number, p99: number, longest: number} | null} pauses
 * @property {number} heaps How many there are. Only the largest have series.
 * @property {Series[]} sizes
 * @property {Series[]} pauseTimes
 * @property {[under: number, objects: number][]} lifetimes
 * @property {(Place & Allocations)[]} sites
 * @property {KindRow[]} kinds
 * @property {KindRow[]} types
 */

/** @typedef {{name: string, points: [nanoseconds: number, value: number][]}} Series */

/** @typedef {{name: string, survived: number | null, promoted: number | null} & Allocations} KindRow */

/**
 * @typedef {object} Allocations
 * @property {number} allocated
 * @property {number} bytes
 * @property {number} live
 * @property {number} liveBytes
 */
