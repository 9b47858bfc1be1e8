// Five functions that share a name, or a name and a line, take equal time, for ever. Tests look for the comments.
const vm = require("vm");

globalThis.burn = function burn(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (x * 31 + i) & 0xffff;
  return x;
};

const { burn } = globalThis;
const jobs = new Set();
jobs.add((n) => burn(n)); // alone
jobs.add((n) => burn(n)).add((n) => burn(n)); // a pair

const minified = `[function e(n){burn(n)},"${"x".repeat(302)}",function e(n){burn(n)}]`;
const [first, , second] = vm.runInThisContext(minified, "minified.js");
jobs.add(first).add(second);

console.log("ready");
for (;;) for (const job of jobs) job(200_000);
