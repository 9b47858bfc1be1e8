"""The BPF time that a program's own labels add to a sample. An argument gives the rounds."""

import re
import statistics
import subprocess
import sys

from harness import SMOLDER, WORKLOADS, Process, need_bpf, need_tool, workload
from harness.gos import go_program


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


def main(rounds):
    need_bpf()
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


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 15)
