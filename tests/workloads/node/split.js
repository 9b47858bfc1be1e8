// Spends 50, 30 and 20% of its time under three callers. Tests look for the "at:" comments.
// Its argument is the CPU milliseconds to run for.
function spin(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (x * 31 + i) & 0xffff; // at: spin
  return x;
}

function half(unit) {
  return spin(5 * unit) + 1; // at: half
}

class Shop {
  third(unit) {
    return spin(3 * unit) + 1; // at: third
  }
}

const tools = {};
tools.fifth = function (unit) {
  return spin(2 * unit) + 1; // at: tools.fifth
};

function round(shop, unit) {
  let sum = half(unit); // at: round half
  sum += shop.third(unit); // at: round third
  return sum + tools.fifth(unit); // at: round tools.fifth
}

function main(milliseconds) {
  const shop = new Shop();
  const start = process.cpuUsage().user;
  console.log("ready");
  while (process.cpuUsage().user - start < milliseconds * 1000)
    for (let i = 0; i < 700; i++) round(shop, 1000 + (i % 7) * 100); // at: main
}

main(Number(process.argv[2]));
