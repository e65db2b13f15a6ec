// The shape of the data that `html.rs` puts in the page. Only the type checker reads this file.

/**
 * Samples, and the nanoseconds that they stand for. Shares go by time.
 * @typedef {[samples: number, nanoseconds: number]} Weight
 */

/**
 * @typedef {object} Data
 * @property {string} program
 * @property {number | null} started Milliseconds since 1970.
 * @property {number} nanoseconds
 * @property {number | null} cpuNanoseconds
 * @property {{asked: number | null, achieved: number | null, byHand: boolean}} hz
 * @property {Counter[]} counters
 * @property {string[][]} sources The lines of each text.
 * @property {FunctionInfo[]} functions
 * @property {Scope[]} scopes All VMs together, and then each by itself if there are several.
 */

/**
 * @typedef {object} Counter
 * @property {string} name
 * @property {number | null} value
 * @property {string} note
 */

/**
 * @typedef {object} FunctionInfo
 * @property {string} name
 * @property {"code" | "native" | "helper" | "placeholder"} kind
 * @property {string | null} file
 * @property {number} line
 * @property {number} lastLine
 * @property {number | null} source
 * @property {string | null} omission Why its source was left out, if it was.
 * @property {[offset: number, line: number, opcode: string, operands: string][]} instructions
 */

/**
 * @typedef {object} Scope
 * @property {string} name
 * @property {string[]} caveats
 * @property {Record<"total" | "running" | "vm" | "interpreter" | "jit" | "helper" | "host" | "waiting" | "hostWaiting" | "preempted" | "idle", Weight>} states
 * @property {number} missed
 * @property {number | null} executed
 * @property {TreeData} tree
 * @property {FunctionRow[]} functions
 * @property {LineRow[]} lines
 * @property {OpcodeRow[]} opcodes
 * @property {{first: string, second: string, executed: number}[]} pairs
 * @property {{flag: number, name: string | null, weight: Weight}[]} flags
 * @property {Heap | null} heap
 */

/**
 * The call tree's nodes in depth-first order, a column to a field. The weights are self weights.
 * @typedef {object} TreeData
 * @property {number[]} function
 * @property {number[]} depth
 * @property {number[]} samples
 * @property {number[]} nanoseconds
 */

/**
 * @typedef {object} FunctionRow
 * @property {number} function
 * @property {Weight} self
 * @property {Weight} total
 * @property {Weight} waiting
 * @property {number | null} calls
 * @property {number | null} executed
 * @property {Heat[]} instructions By index in the function.
 * @property {Heat[]} lines By line.
 */

/** @typedef {[place: number, weight: Weight, executed: number | null]} Heat */

/**
 * @typedef {object} Place
 * @property {string} label
 * @property {number | null} function
 * @property {number} line
 */

/** @typedef {Place & {weight: Weight, host: Weight, waiting: Weight}} LineRow */

/**
 * @typedef {object} OpcodeRow
 * @property {string} name
 * @property {Weight} weight
 * @property {Weight} helper
 * @property {number | null} executed
 * @property {number | null} nanosecondsEach
 * @property {boolean} patched
 */

/**
 * @typedef {object} Heap
 * @property {number | null} peak
 * @property {number | null} final
 * @property {KindRow | null} all
 * @property {{minor: number, major: number}} collections
 * @property {{count: number, total: number, median: number, p99: number, longest: number} | null} pauses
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
