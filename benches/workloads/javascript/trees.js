// The same work as ../trees.lua. The command line defines `scale`.

/** @type {(depth: number) => unknown[]} */
function grow(depth) {
  return depth === 0 ? [] : [grow(depth - 1), grow(depth - 1)];
}

/** @type {(tree: any[]) => number} */
function size(tree) {
  return tree.length === 0 ? 1 : 1 + size(tree[0]) + size(tree[1]);
}

const kept = grow(14);
let sum = 0;
for (let round = 1; round <= 1600 * scale; round++) sum += size(grow(6 + (round % 7)));
print(sum + size(kept));
