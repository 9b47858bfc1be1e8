"""`record` beside `perf record --call-graph dwarf` plus `perf script --no-inline`, at 999 Hz.

Arguments choose workloads by name.
"""

import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

from harness import SMOLDER, WORKLOADS, need_bpf, need_tool, workload
from harness.costs import cost_of

QUERY = """
with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000000)
select count(*) from (select i * 7919 % 100003 k, sum(i), max(hex(i)) from n group by k order by 2)
"""
SCRIPT = "import json\nfor i in range(500000): json.loads(json.dumps({'k': [i, str(i), {'x': i}]}))"
# perf has no notion of a whole stack. One that has any of these counts as such.
PERF_ROOTS = re.compile(r" (_start|__libc_start\w*|_dl_start\w*|_dl_init|start_thread|_*clone3?)\b")
WARM = ", warm cache"


def workloads(folder):
    data = folder / "data"
    data.write_bytes(Path(need_tool("perf", "linux-perf")).read_bytes()[:8000000])
    brief = workload("processes/twin.c", "-DNAME=brief", "-DFRAME=8")
    compile_c = f"gcc -O2 -c -o /dev/null {WORKLOADS}/processes/lives.c"
    return {
        "xz": ["xz", "-9", "-c", data],
        "openssl": ["openssl", "speed", "-seconds", 1, "-bytes", 8192, "sha512", "rsa2048"],
        "python3": ["/usr/bin/python3", "-c", SCRIPT],
        "sqlite3": ["sqlite3", ":memory:", QUERY],
        "300-deep recursion": [workload("processes/recurse.c"), 300, 3],
        "40 runs of gcc": ["sh", "-c", f"for i in $(seq 40); do {compile_c}; done"],
        "g++ on templates": [
            "g++",
            "-O2",
            "-c",
            "-o/dev/null",
            WORKLOADS / "processes/templates.cc",
        ],
        "500 processes of 5 ms": ["sh", "-c", f"for i in $(seq 500); do {brief} 0.005; done"],
    }


def perf_whole_share(text):
    with_user = [
        sample
        for sample in text.split("\n\n")
        if re.search(r"^\s+(?!ffff)[0-9a-f]+ ", sample, re.MULTILINE)
    ]
    return 100 * sum(bool(PERF_ROOTS.search(sample)) for sample in with_user) / len(with_user)


def compare(name, command, folder):
    data, script = folder / "perf.data", folder / "perf.txt"
    os.environ["SMOLDER_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
    # The first run finds the cache empty, the second builds the indexes, and the last uses them.
    for _ in range(4 if name.endswith(WARM) else 1):
        ours = cost_of([SMOLDER, "record", "-o", folder / "x.folded", "--"], command)
    perf = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf"]
    recording = cost_of([*perf, "-o", data, "--"], command)
    with script.open("w") as output:
        naming = cost_of(["perf", "script", "--no-inline", "-i", data], stdout=output)
    perf_seconds = recording.seconds + naming.seconds
    whole, in_kernel, bpf = re.search(
        r"([\d.]+)% whole.*?([\d.]+)% walked.*?([\d.]+) µs", ours.log, re.DOTALL
    ).groups()
    print(
        f"| {name} | {whole}% | {perf_whole_share(script.read_text(errors='replace')):.1f}% "
        f"| {in_kernel}% | {bpf} | {ours.seconds:.3f} | {perf_seconds:.3f} "
        f"| {ours.seconds / perf_seconds:.2f} | {ours.megabytes:.0f} "
        f"| {max(recording.megabytes, naming.megabytes):.0f} |",
        flush=True,
    )


def start_up(folder):
    def median(profiler):
        return statistics.median(cost_of(profiler, ["true"]).seconds for _ in range(9))

    ours = median([SMOLDER, "record", "-o", folder / "x.html", "--"])
    perf = median(["perf", "record", "-q", "-o", folder / "perf.data", "--"])
    print("\n| Recording `true` | CPU s | perf's | Ratio |\n|---|---|---|---|")
    print(f"| median of 9 | {ours:.3f} | {perf:.3f} | {ours / perf:.2f} |")


def main():
    need_bpf()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(
            "| Workload | Whole | perf's | Walked in kernel | BPF µs | CPU s | perf's | Ratio "
            "| Peak MB | perf's |\n" + "|---" * 10 + "|"
        )
        for title, command in workloads(folder).items():
            if not sys.argv[1:] or any(word in title for word in sys.argv[1:]):
                compare(title, command, folder)
                if title.startswith("g++"):
                    compare(title + WARM, command, folder)
        start_up(folder)


if __name__ == "__main__":
    main()
