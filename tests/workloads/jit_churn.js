// node --expose-gc jit_churn.js COUNT LOG: makes, runs and drops functions, so that their addresses
// are reused. Each line of the log is a function's number and the monotonic times around its run.
const fs = require("node:fs");

function runFor(made, log, number) {
  const start = process.hrtime.bigint();
  for (let i = 0; i < 40; i++) made(100000);
  log.push(`${number} ${start} ${process.hrtime.bigint()}\n`);
}

const log = [];
for (let number = 0; number < Number(process.argv[2]); number++) {
  const source = `return function made_${number}(n) {
    let x = ${number};
    for (let i = 0; i < n; i++) x = (Math.imul(x, 31) + i) | 0;
    return x;
  }`;
  runFor(new Function(source)(), log, number);
  if (number % 20 === 19) globalThis.gc();
}
fs.writeFileSync(process.argv[3], log.join(""));
