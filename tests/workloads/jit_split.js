// node jit_split.js SECONDS: splits that much CPU time 3:1 between two functions.
function heavy(x) {
  for (let i = 0; i < 300000; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

function light(x) {
  for (let i = 0; i < 100000; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

function round(x) {
  return light(heavy(x));
}

const end = process.cpuUsage().user + Number(process.argv[2]) * 1e6;
for (let x = 0; process.cpuUsage().user < end; ) x = round(x);
