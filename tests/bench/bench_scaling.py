"""What ten times the processes, binaries, distinct stacks or rate costs the agent.

Arguments choose rows by name. The workload's own CPU time is about the same in both runs of a row.
"""

import contextlib
import shutil
import sys
import tempfile
import time
from pathlib import Path

from harness import Process, workload
from harness.agent_costs import watched
from harness.churn import twin

WARM_SECONDS = 10
SECONDS = 20


def looping(*commands):
    return ["sh", "-c", f"while :; do {'; '.join(map(str, commands))}; done"]


def live_processes(count, folder):
    script = f"for i in $(seq {count}); do {twin('steady')} 600 & done; wait"
    return 19, ["nice", "sh", "-c", script]


def processes_a_second(count, folder):
    return 19, looping(f"{twin('brief')} {1 / count}")


def binaries(count, folder):
    """Each is a file of its own, so the agent can share nothing between them."""
    for number in range(count):
        shutil.copy(twin("copied"), folder / f"copy{number}")
    return 99, looping(f"for path in {folder}/copy*; do $path 0.012; done")


def distinct_stacks(count, folder):
    return 999, [workload("many_stacks.c"), count, 600]


def hertz(rate, folder):
    return rate, [workload("many_stacks.c"), 1000, 600]


def cost_at(shape, size):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hz, command = shape(size, folder)
        rig = stack.enter_context(watched("-F", hz))
        stack.enter_context(Process(command, cgroup=rig.cgroup))
        time.sleep(WARM_SECONDS)
        return rig.measure(SECONDS)


def main():
    print(
        "| Ten times the | From | CPU ms a second | Then | Growth | Peak MB | Then | Whole then |"
    )
    print("|---" * 8 + "|")
    sizes = {
        live_processes: 100,
        processes_a_second: 50,
        binaries: 100,
        distinct_stacks: 1000,
        hertz: 99,
    }
    for shape, size in sizes.items():
        if sys.argv[1:] and shape.__name__ not in sys.argv:
            continue
        small, large = cost_at(shape, size), cost_at(shape, 10 * size)
        before, after = (
            (cost.agent_seconds + cost.bpf_seconds) / SECONDS * 1e3 for cost in (small, large)
        )
        print(
            f"| {shape.__name__.replace('_', ' ')} | {size:,} | {before:.2f} | {after:.2f} "
            f"| {after / before:.1f} | {small.peak_megabytes:.1f} | {large.peak_megabytes:.1f} "
            f"| {large.whole_share:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
