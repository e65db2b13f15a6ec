// The call tree, in flat arrays: no recursion, however deep it is.

/**
 * Nodes are numbered depth first, from the root at 0, which stands for no function. The subtree of
 * a node is the nodes from it up to its `end`.
 */
class Tree {
  /** @param {TreeData} columns */
  constructor(columns) {
    const size = columns.function.length + 1;
    this.size = size;
    this.function = Int32Array.from([-1].concat(columns.function));
    this.depth = Int32Array.from([0].concat(columns.depth));
    this.ownSamples = Float64Array.from([0].concat(columns.samples));
    this.ownTime = Float64Array.from([0].concat(columns.nanoseconds));
    this.samples = this.ownSamples.slice();
    this.time = this.ownTime.slice();
    this.parent = new Int32Array(size);
    this.end = Int32Array.from(this.function, (_, node) => node + 1);
    /** What each node's width in the flame graph goes by. */
    this.breadth = TIMED ? this.time : this.samples;
    /** The breadth to the left of each node. */
    this.start = new Float64Array(size);

    const path = [0];
    for (let node = 1; node < size; node++) {
      this.parent[node] = path[this.depth[node] - 1];
      path[this.depth[node]] = node;
    }
    for (let node = size - 1; node > 0; node--) {
      const parent = this.parent[node];
      this.samples[parent] += this.samples[node];
      this.time[parent] += this.time[node];
      this.end[parent] = Math.max(this.end[parent], this.end[node]);
    }
    const filled = new Float64Array(size);
    for (let node = 1; node < size; node++) {
      const parent = this.parent[node];
      this.start[node] = this.start[parent] + filled[parent];
      filled[parent] += this.breadth[node];
    }
  }

  /** @type {(node: number) => Weight} */
  total(node) {
    return [this.samples[node], this.time[node]];
  }

  /** @type {(node: number) => Weight} */
  own(node) {
    return [this.ownSamples[node], this.ownTime[node]];
  }

  /** @type {(node: number) => number[]} */
  children(node) {
    const children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child])
      children.push(child);
    return children;
  }

  /**
   * The weight of the stacks that pass through a wanted function, each counted once.
   * @param {boolean[]} wanted By function.
   * @returns {Weight}
   */
  under(wanted) {
    /** @type {Weight} */
    let sum = [0, 0];
    for (let node = 1; node < this.size;) {
      const found = wanted[this.function[node]];
      if (found) sum = plus(sum, this.total(node));
      node = found ? this.end[node] : node + 1;
    }
    return sum;
  }

  /**
   * The functions that call `id`, or that it calls, with the breadth of those calls, most first.
   * Recursion counts once.
   * @param {number} id
   * @param {"callers" | "callees"} side
   * @returns {[id: number, breadth: number][]}
   */
  neighbours(id, side) {
    /** @type {Map<number, {sum: number, end: number}>} */
    const found = new Map();
    for (let node = 1; node < this.size; node++) {
      const caller = this.function[this.parent[node]];
      const [own, other] =
        side === "callers" ? [this.function[node], caller] : [caller, this.function[node]];
      if (own !== id || other < 0) continue;
      const { sum, end } = found.get(other) ?? { sum: 0, end: 0 };
      if (node >= end) found.set(other, { sum: sum + this.breadth[node], end: this.end[node] });
    }
    return Array.from(
      found,
      ([other, { sum }]) => /** @type {[number, number]} */ ([other, sum]),
    ).sort((a, b) => b[1] - a[1]);
  }
}

/** @type {Map<Scope, Tree>} */
const trees = new Map();

/** @type {(scope: Scope) => Tree} */
function treeOf(scope) {
  const tree = trees.get(scope) ?? new Tree(scope.tree);
  trees.set(scope, tree);
  return tree;
}
