// The boxes of a flame graph. A box finds its children when they are first needed, since the whole
// of an inverted tree can have a box for every frame of every stack.

class Frame {
  /**
   * @param {Stacks} stacks
   * @param {boolean} inverted Whether its children are its callers, and not its callees.
   * @param {Frame | null} parent
   * @param {number} id Its function, or -1 for the root.
   */
  constructor(stacks, inverted, parent = null, id = -1) {
    this.stacks = stacks;
    this.inverted = inverted;
    this.parent = parent;
    this.function = id;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = parent ? none() : stacks.total.at(0);
    this.own = none();
    /** The breadth to its left. */
    this.start = 0;
    /** The nodes of the tree that it stands for. */
    this.nodes = parent ? [] : [0];
    /** @type {number[]} If it is inverted, the node in which the stack through each of those ends. */
    this.leaves = [];
    /** @type {Frame[] | null} */
    this.found = null;
  }

  /** @returns {Frame[]} The heaviest first. */
  children() {
    if (this.found) return this.found;
    /** @type {Map<number, Frame>} */
    const frames = new Map();
    /** @type {(node: number, weights: Weights, at: number) => Frame} */
    const add = (node, weights, at) => {
      const id = TREE.function[node];
      const frame = entry(frames, id, () => new Frame(this.stacks, this.inverted, this, id));
      frame.total[0] += weights.samples[at];
      frame.total[1] += weights.time[at];
      frame.nodes.push(node);
      return frame;
    };
    const { own, total } = this.stacks;
    if (!this.inverted) {
      for (const node of this.nodes)
        for (let child = TREE.firstChild[node]; child > 0; child = TREE.nextSibling[child])
          if (total.samples[child] > 0) addTo(add(child, total, child).own, own.at(child));
    } else if (!this.parent) {
      own.samples.forEach((samples, leaf) => samples > 0 && add(leaf, own, leaf).leaves.push(leaf));
    } else {
      this.leaves.forEach((leaf, index) => {
        const caller = TREE.parent[this.nodes[index]];
        if (caller > 0) add(caller, own, leaf).leaves.push(leaf);
      });
    }
    [this.nodes, this.leaves] = [[], []];
    this.found = [...frames.values()].sort(
      (a, b) => measure(b.total) - measure(a.total) || a.function - b.function,
    );
    let { start } = this;
    for (const child of this.found) [child.start, start] = [start, start + measure(child.total)];
    return this.found;
  }

  /** @returns {Frame[]} The frames from the root to this one. */
  path() {
    const frames = [];
    for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent)
      frames.push(frame);
    return frames.reverse();
  }

  /** Its function's part of an address. It only has to differ from those of its siblings. */
  step() {
    return (functionHash(this.function) >>> 6).toString(36);
  }

  /** The way to it, which holds under any filter that keeps some of its samples. */
  route() {
    const [, ...frames] = this.path();
    return frames.map((frame) => frame.step()).join(".");
  }

  /** @type {(route: string) => Frame} The frame at the end of a route, or as near as there is one. */
  find(route) {
    /** @type {Frame} */
    let frame = this;
    for (const step of route.split(".")) {
      const child = frame.children().find((child) => child.step() === step);
      if (!child) break;
      frame = child;
    }
    return frame;
  }
}
