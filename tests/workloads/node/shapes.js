// Takes each unusual way through V8 for a while, under a function named for it.
// Arguments: the CPU milliseconds for each, and their names.
const vm = require("vm");
const { Worker } = require("worker_threads");

const milliseconds = Number(process.argv[2]);

function repeat(action) {
  const used = () => process.cpuUsage().user / 1000;
  const end = used() + milliseconds;
  while (used() < end) action();
}

// A function that was compiled from text and burns for `rounds`, in a script named after it.
function burner(name, rounds) {
  return `(function ${name}() { let x = 1; for (let i = 0; i < ${rounds}; i++) x = (x * 31 + i) & 0xffff; return x; })`;
}

const shapes = {
  sorting() {
    const numbers = Array.from({ length: 5000 }, (_, i) => (i * 7919) % 10007);
    repeat(() =>
      numbers.slice().sort(function compare(a, b) {
        for (let i = 0; i < 30; i++) shapes.sum = i;
        return a - b;
      }),
    );
  },

  matching() {
    const text = "ab".repeat(400);
    repeat(() => /(a|b)+c/.test(text));
  },

  parsing() {
    const text = JSON.stringify(Array.from({ length: 3000 }, (_, i) => ({ i })));
    repeat(() =>
      JSON.parse(text, function revive(_, value) {
        for (let i = 0; i < 200; i++) shapes.sum = i;
        return value;
      }),
    );
  },

  // Its calls are so short that many samples land in a prologue or an epilogue.
  calling() {
    const callees = Array.from({ length: 8 }, (_, i) =>
      vm.runInThisContext(`(function tiny(x) { return x + ${i}; })`),
    );
    repeat(function dispatch() {
      for (let i = 0; i < 100000; i++) callees[i & 7](i);
    });
  },

  recursing() {
    const burn = vm.runInThisContext(burner("bottom", 1e6));
    const dive = (depth) => (depth ? dive(depth - 1) + 1 : burn());
    repeat(() => dive(500));
  },

  assembly() {
    // (func (import "m" "f")) (func (export "run") loop (call 0) (br_if 0 (--local 0)) end)
    const bytes = [
      "0061736d01000000",
      "01080260000060017f00",
      "020701016d01660000",
      "03020101",
      "0707010372756e0001",
      "0a1201100003401000200041016b22000d000b0b",
    ].join("");
    const imports = { m: { f: vm.runInThisContext(burner("imported", 100)) } };
    const module = new WebAssembly.Module(Buffer.from(bytes, "hex"));
    const { run } = new WebAssembly.Instance(module, imports).exports;
    repeat(() => run(5000));
  },

  // Short-lived functions take each other's memory. Each is called through its own outer one.
  churning() {
    let serial = 0;
    repeat(() => {
      const id = serial++;
      const source = `(function outer${id}() { return ${burner(`inner${id}`, 1e6)}() + 1; })`;
      vm.runInThisContext(source, `script${id}.js`)();
      if (id % 4 === 0) globalThis.gc();
    });
  },

  naming() {
    const names = ["größe", "大小", "𠮷"].map((name) => burner(name, 1e5));
    const source = `// one\r\n// two\r// three\u2028[${names.join(",\n")}]`;
    const burners = vm.runInThisContext(source, { filename: "wïde.js", lineOffset: 10 });
    repeat(() => burners.forEach((burn) => burn()));
  },

  // Their scripts have the same ids, and the same length.
  working() {
    for (const name of ["first", "other"])
      new Worker(`${burner(name, milliseconds * 5e5)}()`, { eval: true });
  },
};

for (const name of process.argv[3].split(",")) shapes[name]();
