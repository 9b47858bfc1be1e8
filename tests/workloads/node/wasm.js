// Two modules, assembled here, take turns. In each, `outer` gives 75% of its time to `heavy` and 25% to
// `light`, and calls back into JavaScript. One has a name section, and the other only exports `light`.
// Its argument is the CPU milliseconds to run for.
const sized = (bytes) => [...number(bytes.length), ...bytes];
const number = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...number(n >> 7)]);
const text = (string) => sized([...Buffer.from(string)]);
const list = (...items) => [items.length, ...items.flat()];
const section = (id, ...content) => [id, ...sized(content.flat())];

const [GET, SET, TEE, CONST, CALL, LOOP, BR_IF, END] = [0x20, 0x21, 0x22, 0x41, 0x10, 3, 0x0d, 0x0b];
const [I32, ADD, SUB, MUL, XOR] = [0x7f, 0x6a, 0x6b, 0x6c, 0x73];
// It is too long to be inlined, and of one chain of arithmetic, which needs no frame.
const round = [GET, 1, GET, 0, XOR, CONST, 7, MUL, SET, 1];
const countDown = [GET, 0, CONST, 1, SUB, TEE, 0, BR_IF, 0, END];
const burn = [1, 1, I32, LOOP, 0x40, ...Array(60).fill(round).flat(), ...countDown, GET, 1, END];
const call = (index, times) => [GET, 0, CONST, times, MUL, CALL, index];
const outer = [0, ...call(1, 3), ...call(2, 1), ADD, ...call(0, 1), ADD, END];

function instantiate(...extra) {
  const bytes = [
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...section(1, list([0x60, 1, I32, 1, I32])),
    ...section(2, list([...text("m"), ...text("back"), 0, 0])),
    ...section(3, list(0, 0, 0)),
    ...section(7, list([...text("exported_light"), 0, 2], [...text("run"), 0, 3])),
    ...section(10, list(sized(burn), sized(burn), sized(outer))),
    ...extra,
  ];
  const module = new WebAssembly.Module(Uint8Array.from(bytes));
  return new WebAssembly.Instance(module, { m: { back } }).exports.run;
}

function back(rounds) {
  let x = 1;
  for (let i = 0; i < 100 * rounds; i++) x = (x * 31 + i) & 0xffff;
  return x;
}

const names = list([1, ...text("heavy")], [2, ...text("light")], [3, ...text("outer")]);
const runs = [
  instantiate(...section(0, text("name"), section(0, text("shop")), section(1, names))),
  instantiate(),
];

function main(milliseconds) {
  const end = process.cpuUsage().user + milliseconds * 1000;
  while (process.cpuUsage().user < end)
    for (let i = 0; i < 20; i++) for (const run of runs) run(500 + 20 * i);
}

// After 1,000 calls, V8 compiles a wrapper in place of the builtin that leads into a module.
for (let i = 0; i < 2000; i++) runs[0](1);
console.log("ready");
main(Number(process.argv[2]));
