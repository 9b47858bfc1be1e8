"""What a program's own labels cost: BPF time, and the agent's memory under a million trace ids.

An argument gives the rounds of the first table.
"""

import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import (
    SMOLDER,
    WORKLOADS,
    Cgroup,
    Process,
    need_bpf,
    need_tool,
    smolder,
    wait_for,
    workload,
)
from harness.agent import Agent
from harness.gos import go_program
from harness.holdings import holdings


def bpf_time(command, runtimes):
    """In microseconds a sample."""
    with Process(command, stdin=subprocess.PIPE) as process:
        process.wait_for_output("ready")
        flags = ["--runtimes", runtimes, "-F", 999, "-o", "/dev/null", "--format", "folded"]
        with Process([SMOLDER, "record", *flags, "-p", process.pid]) as recorder:
            recorder.wait_for_output("recording until")
            process.stdin.close()
            assert recorder.wait(timeout=120) == 0, recorder.output()
            return float(re.search(r"([\d.]+) µs of BPF", recorder.output())[1])


def time_table(rounds):
    go = go_program(need_tool("go", "golang-go"), WORKLOADS / "labels/requests.go")
    traced = workload("labels/requests.c", "labels/context.c", "-rdynamic")
    library = workload("labels/context.c", "-shared", "-fPIC", "-mtls-dialect=gnu")
    plain = ["sh", "-c", "echo ready; read _; i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done"]
    cases = {
        "Go, 3 labels; 12 in a ninth of the samples": [go],
        "Thread context, in the program": [traced],
        "Thread context, in a library": [workload("labels/requests.c"), library],
        "A program without labels": plain,
    }
    print("| Labels | Not read | Read | Added |\n|---|--:|--:|--:|")
    for name, command in cases.items():
        pairs = [[bpf_time(command, which) for which in ("none", "go,otel")] for _ in range(rounds)]
        without, within = map(statistics.median, zip(*pairs, strict=True))
        added = statistics.median(read - unread for unread, read in pairs)
        print(f"| {name} | {without:.1f} µs | {within:.1f} µs | {added:.1f} µs |", flush=True)


def memory_table():
    """Each sample has an id of its own, since a span is far shorter than a period."""
    endless = workload("labels/endless.c", "labels/context.c", "-rdynamic")
    print("\n| Trace ids | Memory | Series in /metrics | On disk |\n|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as name,
        Cgroup() as cgroup,
        Agent(cgroup, Path(name) / "data", "-F", 4999) as agent,
        Process([endless], cgroup=cgroup),
    ):
        for wanted in range(250_000, 1_000_001, 250_000):
            readings = []

            def is_stored(wanted=wanted, readings=readings):
                readings.append(holdings(agent.pid).megabytes)
                return agent.metrics().total("samples_stored_total") >= wanted

            wait_for(is_stored, "the samples", timeout=600, interval=1)
            series = sum(line[0] != "#" for line in agent.get("/metrics").text.splitlines())
            size = sum(path.stat().st_size for path in Path(name).rglob("*") if path.is_file())
            print(f"| {wanted:,} | {max(readings):.0f} MB | {series} | {size / 1e6:.0f} MB |")
        assert agent.stop() == 0
        output = ["--from=-1h", "-o", "-", "--format", "jsonl"]
        stored = smolder("query", "--data-dir", agent.data_dir, *output, timeout=600).stdout
        ids = set(re.findall(r'"trace_id": ?"(\w+)"', stored))
        print(f"\n{len(ids):,} distinct ids were read back.")


if __name__ == "__main__":
    need_bpf()
    time_table(int(sys.argv[1]) if len(sys.argv) > 1 else 15)
    memory_table()
