// The call tree, in flat arrays: no recursion, however deep it is.

/** The shape of the tree of all samples. The root, at 0, stands for no function. */
const TREE = (() => {
  const size = data.tree.function.length + 1;
  const [parent, firstChild, nextSibling] = [0, 0, 0].map(() => new Int32Array(size));
  for (let node = 1; node < size; node++) {
    parent[node] = node - data.tree.back[node - 1];
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  const ids = Int32Array.from([-1].concat(data.tree.function));
  return { size, function: ids, parent, firstChild, nextSibling };
})();

/** A weight for each of many things, by their number. */
class Weights {
  /** @param {number} size */
  constructor(size) {
    this.samples = new Float64Array(size);
    this.time = new Float64Array(size);
  }

  /** @type {(index: number) => Weight} */
  at(index) {
    return [this.samples[index], this.time[index]];
  }

  /** @type {(index: number, from: Weights, other: number) => void} */
  addFrom(index, from, other) {
    this.samples[index] += from.samples[other];
    this.time[index] += from.time[other];
  }

  /** @param {Cells} cells */
  addCells([steps, samples, unit, times]) {
    for (let cell = 0, index = 0; cell < steps.length; cell++) {
      index += steps[cell];
      this.samples[index] += samples[cell];
      this.time[index] += (times ?? samples)[cell] * unit;
    }
  }
}

/** The samples that some groups have in each node of the tree. */
class Stacks {
  /** @param {Group[]} groups */
  constructor(groups) {
    /** Those that end in a node. */
    this.own = new Weights(TREE.size);
    /** Those that end in a node or further in. */
    this.total = new Weights(TREE.size);
    for (const group of groups) this.own.addCells(group.stacks);
    for (let node = TREE.size - 1; node > 0; node--) {
      this.total.addFrom(node, this.own, node);
      this.total.addFrom(TREE.parent[node], this.total, node);
    }
  }

  /**
   * Adds up the samples through each node under the function that `keyOf` gives for it, or under
   * none for -1. A sample counts once for a function, however often a recursion has it on the stack.
   * @param {(node: number) => number} keyOf
   * @returns {Weights} By function.
   */
  sumOnce(keyOf) {
    const sums = new Weights(data.functions.length + 1);
    const open = new Int32Array(data.functions.length + 1);
    const path = [];
    for (let node = TREE.firstChild[0]; node > 0 || path.length > 0;) {
      if (node === 0) {
        const done = path.pop() ?? 0;
        if (keyOf(done) >= 0) open[keyOf(done)]--;
        node = TREE.nextSibling[done];
      } else if (this.total.samples[node] === 0) {
        node = TREE.nextSibling[node];
      } else {
        const key = keyOf(node);
        if (key >= 0 && open[key]++ === 0) sums.addFrom(key, this.total, node);
        path.push(node);
        node = TREE.firstChild[node];
      }
    }
    return sums;
  }

  /**
   * The samples that have a wanted function anywhere on their stack.
   * @type {(isWanted: (id: number) => boolean) => Weight}
   */
  under(isWanted) {
    return this.sumOnce((node) => (isWanted(TREE.function[node]) ? 0 : -1)).at(0);
  }
}
