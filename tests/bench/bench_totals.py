"""The share of a command's CPU time that is sampled, beside `perf record`, at 999 Hz."""

import sys
import tempfile
from pathlib import Path

from harness import SMOLDER, cgroups, need_bpf, need_tool, parse_jsonl, run, workload

LOOP = "for i in $(seq 600); do echo $i | sed s/1/2/ | grep -c 2; expr $i + 1; done >/dev/null"


def workloads():
    brief = workload("brief.c", "-pthread")
    return {
        "Threads of 0.3 ms": ([brief, "threads", 300, 2], "brief_work", "steady_work"),
        "Processes of 0.2 ms": ([brief, "processes", 200, 2], "brief_work", "steady_work"),
        "A shell loop": (["sh", "-c", LOOP], None, None),
    }


def by_smolder(command, folder):
    run([SMOLDER, "record", "-o", folder / "p.jsonl", "--", *command])
    samples = parse_jsonl((folder / "p.jsonl").read_text())
    return [(s["weight"], " ".join(frame["name"] for frame in s["stack"])) for s in samples]


def by_perf(command, folder):
    perf, data = need_tool("perf", "linux-perf"), folder / "perf.data"
    flags = ["-q", "-N", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf", "-o", data]
    run([perf, "record", *flags, "--", *command])
    text = run([perf, "script", "--no-inline", "-F", "period,ip,sym", "-i", data]).stdout
    return [(int(sample.split()[0]), sample) for sample in text.split("\n\n") if sample.strip()]


def cells(profiler, command, first, second, folder):
    samples = profiler([workload("own_cpu.c"), folder / "used", *command], folder)
    total = sum(weight for weight, _ in samples) / 1e9 / float((folder / "used").read_text())
    if not first:
        return f"{total:.1%}", ""
    one, other = (sum(w for w, stack in samples if name in stack) for name in (first, second))
    return f"{total:.1%}", f"{one / (one + other):.1%}"


def main():
    need_bpf()
    print(
        "| Workload | Sampled | perf's | Brief tasks' share, of 50% | perf's |\n" + "|---" * 5 + "|"
    )
    with tempfile.TemporaryDirectory() as name, cgroups.confined():
        for title, work in workloads().items():
            if not sys.argv[1:] or any(word in title for word in sys.argv[1:]):
                ours, perf = (cells(by, *work, Path(name)) for by in (by_smolder, by_perf))
                print(f"| {title} | {ours[0]} | {perf[0]} | {ours[1]} | {perf[1]} |", flush=True)


if __name__ == "__main__":
    main()
