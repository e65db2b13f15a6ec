// The same work as ../calls.lua. The command line defines `scale`.

/** @type {(n: number) => number} */
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/** @type {(a: number, b: number) => number} */
function divisor(a, b) {
  return b === 0 ? a : divisor(b, a % b);
}

/** @type {() => number} */
function main() {
  let sum = 0;
  for (let round = 1; round <= 210 * scale; round++) {
    sum += fibonacci(23);
    for (let i = 1; i <= 3000; i++) sum += divisor(i * 7919, round + 5040);
  }
  return sum;
}
print(main());
