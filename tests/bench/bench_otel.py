"""The agent beside the OpenTelemetry eBPF profiler, in guests whose clocks count instructions.

Arguments choose cases by name. A case takes about ten minutes for each profiler.
"""

import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, need_tool, run, tools
from harness.guests import Guest
from harness.otelcol import build_collector

PEER = "go.opentelemetry.io/ebpf-profiler@v0.0.202640"
CASES = ("native", "mix", "debug")


def measure(case, profiler, program, collector):
    """The cost of each minute, as profiler_in_guest.py gives it."""
    script = Path(__file__).with_name("profiler_in_guest.py")
    python = ["env", f"PYTHONPATH={ROOT}/tests", "/usr/bin/python3", "-B"]
    with Guest("x86_64-6.12", cpus=1, counts_instructions=True) as guest:
        if not program:
            # As in the package. The agent samples itself too, and would index its own DWARF.
            program = guest.shared / "smolder"
            run(["strip", "-o", program, guest.smolder])
        argv = [*python, script, case, profiler, program, collector]
        return json.loads(guest.run(argv, timeout=math.inf).stdout)


def print_row(title, ours, theirs, form):
    print(f"| {title} | {ours:{form}} | {theirs:{form}} | {ours / theirs:.2f} |", flush=True)


def main():
    need_tool("bpftool")
    programs, collector = {"smolder": None, "otel": tools.go(PEER)}, build_collector()
    print("| Case | smolder | OpenTelemetry | Ratio |\n|---|--:|--:|--:|")
    for case in sys.argv[1:] or CASES:
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(measure, case, *each, collector) for each in programs.items()]
        ours, theirs = (each.result() for each in runs)
        for minute, pair in enumerate(zip(ours, theirs, strict=True), 1):
            print_row(f"{case}, minute {minute}", *(each["share"] for each in pair), ".2%")
        print_row(f"{case}, MB", ours[-1]["megabytes"], theirs[-1]["megabytes"], ".0f")


if __name__ == "__main__":
    main()
