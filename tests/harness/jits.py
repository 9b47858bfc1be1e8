"""What the tests of generated code share: the toy JIT, the Java workload and Node's churn."""

import bisect
import re
from collections import Counter
from pathlib import Path

from .cache import cached
from .needs import missing, need_tool
from .paths import BUILD, WORKLOADS
from .processes import run
from .workloads import workload

# Leaves generated code to perf maps, jitdumps and probes.
NO_WALKERS = ["--runtimes", "none"]


def toy(script):
    """The command that runs tests/workloads/toy_jit.c with these words, or this list of them."""
    return [workload("toy_jit.c"), *(script.split() if isinstance(script, str) else script)]


def toy_frames(stacks):
    """Counts the samples in the toy's code by (the name it had, the name it got)."""
    counts = Counter()
    for stack, count in stacks.user().items():
        for caller, frame in zip(stack, stack[1:], strict=False):
            if re.fullmatch("run_[a-d]", caller) and frame.endswith("_[j]"):
                counts[caller[-1], frame.removesuffix("_[j]")] += count
    return counts


def assert_toy_named(stacks, names, *, unnamed=0.0):
    """Each of `names` ran, no sample has a wrong name, and at most a share has none."""
    counts = toy_frames(stacks)
    without = sum(count for (_, got), count in counts.items() if got == "[jit]")
    named = {pair: count for pair, count in counts.items() if pair[1] != "[jit]"}
    assert set(named) == {(name, name) for name in names}, f"{counts}\n{stacks.log}"
    assert without <= unnamed * counts.total(), f"{counts}\n{stacks.log}"


def remove_perf_map(pid):
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def java_agent():
    agent = BUILD / "libsmolder-jvmti.so"
    if not agent.exists():
        missing(f"{agent} is built only where there is a JDK")
    return agent


def java_split(*options):
    """The command that runs JitSplit.java, but for its arguments."""
    source = WORKLOADS / "JitSplit.java"
    javac = need_tool("javac", "default-jdk-headless")
    classes = cached(
        BUILD / "workloads",
        source.stem,
        source.read_bytes(),
        lambda folder: run([javac, "-d", folder, source]),
    )
    return [
        *(need_tool("java"), "-XX:+PreserveFramePointer", "-XX:+UseSerialGC", "-Xmx64m"),
        *("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,demo.*::*"),
        *(*options, "-cp", classes, "demo.JitSplit"),
    ]


def score_churn(log, samples):
    """Counts "right", "wrong" and "unnamed" among samples of tests/workloads/jit_churn.js.

    `samples` are the (monotonic time, function or None) of those that fell in generated code.
    """
    spans = [tuple(map(int, line.split())) for line in Path(log).read_text().splitlines()]
    starts = [start for _, start, _ in spans]
    score = Counter(right=0, wrong=0, unnamed=0)
    for time, name in samples:
        number, start, end = spans[max(bisect.bisect(starts, time) - 1, 0)]
        if not start <= time <= end:
            continue
        # Between its two readings of the clock, the script runs little else than the function.
        if name is None:
            score["unnamed"] += 1
        elif name == f"made_{number}":
            score["right"] += 1
        elif name not in ("runFor", "hrtimeBigInt"):
            score["wrong"] += 1
    return score


def generated_leaves(samples):
    """From jsonl samples, what `score_churn` takes."""
    for sample in samples:
        leaf = sample["stack"][-1] if sample["stack"] else {"kind": "native"}
        if leaf["kind"] not in ("native", "kernel", "marker"):
            yield sample["monotonic_ns"], None if leaf["name"] == "[jit]" else leaf["name"]
