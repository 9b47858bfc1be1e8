"""The store's size and the cost of queries, on a generated day of a busy 16-core host.

The stacks come from recordings of real programs, made here; or from the files named as arguments.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, SMOLDER, need_tool, run, smolder

START = 1773446400
HOUR = 3600
CXX = """
#include <bits/stdc++.h>
int main(int, char **argv) {
    std::map<std::string, std::vector<std::regex>> rules{{"a", {std::regex(argv[1])}}};
    return std::regex_search(argv[2], rules["a"][0]);
}
"""
SQL = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500000)
SELECT i, hex(randomblob(20)) AS s FROM n; CREATE INDEX by_s ON t(s);
SELECT count(*) FROM t GROUP BY substr(s, 1, 1);
"""


def record_programs(folder):
    source = folder / "rules.cc"
    source.write_text(CXX)
    commands = [
        [need_tool("g++"), "-O2", "-c", source, "-o", folder / "rules.o"],
        [need_tool("clang"), "-O2", "-c", source, "-o", folder / "rules.o"],
        [sys.executable, "-c", f"import sqlite3; sqlite3.connect('').executescript({SQL!r})"],
    ]
    for number, command in enumerate(commands):
        path = folder / f"{number}.pb.gz"
        smolder("record", "-F", "4999", "-o", path, "--", *command)
        yield path


def cost_of(*arguments):
    """The CPU seconds and peak megabytes of the cheapest of three queries."""
    costs = []
    for _ in range(3):
        query = subprocess.Popen([SMOLDER, "query", *arguments], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(query.pid, 0)
        assert status == 0, arguments
        costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000))
    return min(costs)


def main(folder):
    store, generator = folder / "store", BUILD / "bench/store_day"
    run(["make", "-s", os.path.relpath(generator, ROOT)], cwd=ROOT)
    recordings = sys.argv[1:] or list(record_programs(folder))
    made = json.loads(run([generator, store, str(START), "24", *recordings], timeout=1800).stdout)
    size = sum(path.stat().st_blocks * 512 for path in store.iterdir())

    print(f"{made['samples']:,} samples, from {made['real_stacks']:,} recorded stacks.\n")
    print("| Measure | Result | Target |\n|---|---|---|")
    print(f"| Bytes a sample on disk | {size / made['samples']:.1f} | 16 |")
    print(f"| The writer's CPU, for each second | {made['writer_seconds'] / 86.4:.2f} ms | |")
    noon = START + 12 * HOUR + 1234
    for name, start, length, output, target in [
        ("A flame graph of 900 ms", noon, 0.9, "html", ""),
        ("A flame graph of an hour", noon, HOUR, "html", "0.2 s"),
        ("A flame graph of the day", START, 24 * HOUR, "html", "1 s, 150 MB"),
        ("A text table of the day", START, 24 * HOUR, "txt", ""),
        ("An hour as pprof, with every thread", noon, HOUR, "pb.gz", ""),
    ]:
        span = ["--from", str(start), "--to", str(start + length)]
        seconds, megabytes = cost_of("--data-dir", store, *span, "-o", folder / f"out.{output}")
        print(f"| {name} | {seconds:.2f} s of CPU, {megabytes:.0f} MB | {target} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
