// node --expose-gc slow_churn.js SECONDS: a long life of making, running and dropping functions, at a
// few percent of a core.
let number = 0;

const timer = setInterval(() => {
  const made = new Function(`return function made_${number}(n) {
    let x = ${number};
    for (let i = 0; i < n; i++) x = (Math.imul(x, 31) + i) | 0;
    return x;
  }`)();
  for (let i = 0; i < 20; i++) made(100000);
  if (++number % 50 === 0) globalThis.gc();
}, 200);

setTimeout(() => clearInterval(timer), Number(process.argv[2]) * 1000);
