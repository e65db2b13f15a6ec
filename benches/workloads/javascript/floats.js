// The same work as ../floats.lua. The command line defines `scale`.

/** @type {(size: number) => number} */
function julia(size) {
  let steps = 0;
  for (let row = 1; row <= size; row++) {
    for (let column = 1; column <= size; column++) {
      let x = (3 * column) / size - 1.5;
      let y = (2 * row) / size - 1;
      let step = 0;
      for (; step < 60 && x * x + y * y < 4; step++) {
        const next = x * x - y * y - 0.8;
        y = 2 * x * y + 0.156;
        x = next;
      }
      steps += step;
    }
  }
  return steps;
}

/** @type {(steps: number) => number} */
function orbit(steps) {
  let x = 1, y = 0, vx = 0, vy = 1.1;
  for (let step = 0; step < steps; step++) {
    const square = x * x + y * y;
    const pull = 0.001 / (square * Math.sqrt(square));
    vx -= x * pull;
    vy -= y * pull;
    x += vx * 0.001;
    y += vy * 0.001;
  }
  return x * vy - y * vx;
}

let sum = 0;
for (let round = 1; round <= 60 * scale; round++) sum = sum + julia(100) + orbit(50000);
print(sum.toFixed(4));
