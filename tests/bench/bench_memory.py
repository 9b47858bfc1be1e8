"""What `heap` and `rss` add to a command's own CPU time, beside heaptrack in the same run.

A machine's speed drifts by more than these costs from one second to the next. So the runs of one
round start together and take turns on one CPU, where they all meet the same drift, and smolder
itself runs on the others. Each is in a cgroup of its own, so that no run pays for another's events.
"""

import contextlib
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import SMOLDER, Process, need_bpf, need_tool, run
from harness.cgroups import Cgroup

FILL = """
import sqlite3
table = sqlite3.connect(":memory:")
table.execute("create table t (a, b, c)")
for i in range(600000):
    table.execute("insert into t values (?, ?, ?)", (i, f"name {i}", "x" * (i % 200)))
"""
MATCH = 'bool match(const char *text) { return std::regex_match(text, std::regex("a+")); }'
EVENTS = ("heap", "rss")
# It waits for its input to end, and then writes the CPU time of its command and all below that.
TIMED = 'echo ready; read; TIMEFORMAT="%3U %3S"; { time "$@" >/dev/null 2>&1; } 2>"$0"'


def compiler_proper(source):
    """The cc1plus that g++ would start, so that heaptrack sees it."""
    lines = run(["g++", "-O1", "-S", "-include", "regex", "-xc++", source, "-###"]).stderr
    words = shlex.split(next(line for line in lines.splitlines() if "cc1plus" in line))
    return [*words[: words.index("-o")], "-o", "/dev/null"]


def one_round(variants, folder):
    """The CPU seconds of each variant, which is what goes before the timing shell and after it."""
    *others, shared = sorted(os.sched_getaffinity(0))
    elsewhere = ["taskset", "-c", ",".join(map(str, others or [shared]))]
    with contextlib.ExitStack() as stack:
        processes = []
        for name, (before, command) in variants.items():
            # The scheduler shares a session's weight among its CPUs, so each run gets its own.
            timed = [
                "setsid",
                "-w",
                "taskset",
                "-c",
                shared,
                "bash",
                "-c",
                TIMED,
                folder / name,
                *command,
            ]
            options = {"stdin": subprocess.PIPE, "cgroup": stack.enter_context(Cgroup())}
            processes.append(stack.enter_context(Process([*elsewhere, *before, *timed], **options)))
        for process in processes:
            process.wait_for_output("ready")
        for process in processes:
            process.stdin.close()
        for process in processes:
            assert process.wait() == 0, process.output()
    return {name: sum(map(float, (folder / name).read_text().split())) for name in variants}


def added(rounds, name):
    """The mean, and two standard errors."""
    percents = [100 * (times[name] / times["plain"] - 1) for times in rounds]
    error = 2 * statistics.stdev(percents) / len(percents) ** 0.5
    return f"{statistics.mean(percents):+.1f}% ± {error:.1f}"


def compare(name, command, count, folder):
    variants = {"plain": ([], command), "again": ([], command)}
    for event in EVENTS:
        output = folder / f"{event}.folded"
        variants[event] = ([SMOLDER, "record", "-e", event, "-o", output, "--"], command)
    # Each gets its turn at starting first.
    order = list(variants.items())
    rounds = [one_round(dict(order[i % 4 :] + order[: i % 4]), folder) for i in range(count)]
    # At its cheapest: it only records, and names nothing.
    tracked = [need_tool("heaptrack"), "--raw", "-o", folder / "track", *command]
    peer = one_round({"plain": ([], command), "heaptrack": ([], tracked)}, folder)
    plain = statistics.median(times["plain"] for times in rounds)
    cells = [added(rounds, key) for key in ("again", *EVENTS)]
    cells.append(f"{100 * (peer['heaptrack'] / peer['plain'] - 1):+.0f}%")
    print(f"| {name} | {plain:.2f} s |", " | ".join(cells), "|", flush=True)


def main():
    need_bpf()
    count = int(sys.argv[1]) if sys.argv[1:] else 8
    print("| Workload | Plain | Plain again | `heap` | `rss` | heaptrack |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "match.cc").write_text(MATCH)
        compare("g++ on a use of `std::regex`", compiler_proper(folder / "match.cc"), count, folder)
        compare("g++ on `<regex>` alone", compiler_proper("/dev/null"), count, folder)
        compare("Python filling SQLite", ["/usr/bin/python3", "-c", FILL], count, folder)


if __name__ == "__main__":
    main()
