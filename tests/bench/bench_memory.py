"""What `heap` and `rss` add to a command's own CPU time, beside heaptrack in the same run.

Each figure is the median, over rounds, of a run's time over that of the plain run of its round.
"""

import shlex
import statistics
import sys
import tempfile
from pathlib import Path

from harness import SMOLDER, need_bpf, need_tool, run

FILL = """
import sqlite3
table = sqlite3.connect(":memory:")
table.execute("create table t (a, b, c)")
for i in range(250000):
    table.execute("insert into t values (?, ?, ?)", (i, f"name {i}", "x" * (i % 200)))
"""
COMMANDS = {
    "g++ on `<regex>`": [
        "g++",
        "-O1",
        "-S",
        "-o/dev/null",
        "-include",
        "regex",
        "-xc++",
        "/dev/null",
    ],
    "Python filling SQLite": ["/usr/bin/python3", "-c", FILL],
}
EVENTS = ("heap", "rss")


def cpu_seconds(prefix, command, folder):
    """Of the command and its children, as a shell in between counts them."""
    script = 'TIMEFORMAT="%3U %3S"; { time "$@" >/dev/null 2>&1; } 2>"$0"'
    run([*prefix, "bash", "-c", script, folder / "time", *command])
    return sum(map(float, (folder / "time").read_text().split()))


def heaptrack_seconds(command, folder):
    """heaptrack follows no child, so it goes inside the shell, and its own processes count too."""
    return cpu_seconds([], [need_tool("heaptrack"), "-o", folder / "track", *command], folder)


def compare(name, command, rounds, folder):
    ratios = {key: [] for key in ("plain again", *EVENTS, "heaptrack")}
    for number in range(rounds):
        plain = cpu_seconds([], command, folder)
        for event in EVENTS:
            prefix = [SMOLDER, "record", "-e", event, "-o", folder / "out.folded", "--"]
            ratios[event].append(cpu_seconds(prefix, command, folder) / plain)
        ratios["plain again"].append(cpu_seconds([], command, folder) / plain)
        if not number:
            ratios["heaptrack"].append(heaptrack_seconds(command, folder) / plain)
    added = {key: 100 * (statistics.median(values) - 1) for key, values in ratios.items()}
    print(f"| {name} | {plain:.2f} s |", " | ".join(f"{v:+.1f}%" for v in added.values()), "|")


def compiler_proper(command):
    """The cc1plus that g++ would start, so that heaptrack sees it."""
    lines = run([*command, "-###"]).stderr.splitlines()
    words = shlex.split(next(line for line in lines if "cc1plus" in line))
    return [*words[: words.index("-o")], "-o", "/dev/null"]


def main():
    need_bpf()
    rounds = int(sys.argv[1]) if sys.argv[1:] else 9
    print("| Workload | Plain | Plain again | heap | rss | heaptrack |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, command in COMMANDS.items():
            direct = compiler_proper(command) if command[0] == "g++" else command
            compare(name, direct, rounds, Path(folder))


if __name__ == "__main__":
    main()
