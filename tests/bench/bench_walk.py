"""BPF time for a warm sample of 32 frames, beside the kernel's frame-pointer walk of that stack.

Each program reads the clock as it starts and once it has sent its sample. They take turns.
"""

import statistics
import time

from harness import BUILD, ROOT, Process, run, workload
from harness.agent_costs import watched

PEER = BUILD / "bench/kernel_walk"
ROUNDS = 5


def compare(stacks, hz):
    program = workload("many_stacks.c", "-fno-omit-frame-pointer")
    seconds = max(1, 100 // hz)
    ours, theirs = [], []
    with watched("-F", hz) as rig:
        for _ in range(ROUNDS):
            with Process([program, stacks, 600], cgroup=rig.cgroup):
                time.sleep(1)
                cost = rig.measure(seconds)
            ours.append(cost.bpf_seconds / cost.samples * 1e6)
            with Process([program, stacks, 600]) as alone:
                nanoseconds, frames = run([PEER, alone.pid, hz, seconds]).stdout.split()
            theirs.append(float(nanoseconds) / 1e3)
        depth = statistics.median(len(stack) - 1 for stack in rig.agent.stacks().user().elements())
    own, kernel = statistics.median(ours), statistics.median(theirs)
    row = f"| {stacks:,} | {hz} | {depth:.0f} | {frames} | {own:.1f} | {kernel:.1f} |"
    print(f"{row} {own / kernel:.2f} |", flush=True)


def main():
    run(["make", "-s", f"BUILD={BUILD}", PEER], cwd=ROOT, timeout=1800)
    print("| Distinct stacks | Hz | Frames | The kernel's | µs a sample | The kernel's | Ratio |")
    print("|---" * 7 + "|")
    for hz in (19, 99, 999):
        compare(100_000, hz)


if __name__ == "__main__":
    main()
