"""`python -m soak MINUTES`: the agent under churn, scrapes, queries and a flapping back end.

It passes if what the agent holds levels off, and every sample is accounted for.
"""

import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from harness import Cgroup, wait_for
from harness.agent import Agent
from harness.churn import Churn
from harness.holdings import Holdings, holdings
from harness.receivers import RESET, SILENCE, Answer, Receiver

HZ = 99
GAUGES = ["heap", "rss"]
OTHER_EVENTS = ["wakeup", "alloc", *GAUGES]
BUDGET = 64 << 20
# The agent's caches take this long to fill, and growth before then means nothing.
FILLING_MINUTES = 5
# How far the last third may rise above all that came before. It is highs that are compared, since
# the store's dictionary fills and starts afresh about twice in half an hour.
SLACK = Holdings(megabytes=1.5, heap_megabytes=1.5, descriptors=15, map_entries=40)


def flapping():
    """A receiver's rule: well for a minute, then half a minute of one fault after another."""
    faults = [Answer(503), RESET, Answer(429), SILENCE]

    def rule(request):
        turn, second = divmod(int(request.time), 90)
        return faults[turn % len(faults)] if second >= 60 else None

    return rule


def chores(churn, agent, seconds):
    """Pairs of a period in seconds and what to do in each."""
    choose = random.Random(1).choice
    formats = ["pprof", "folded", "html", "svg", "text", "viewer"]
    return [
        (1, lambda: churn.processes(60)),
        (1, lambda: churn.binaries(5)),
        (5, churn.compile),
        (3, churn.container),
        (2, churn.toy_jits),
        (5, churn.python),
        (40, churn.java),
        (30, lambda: churn.heap(12)),
        (seconds, lambda: churn.node(seconds)),
        (seconds / 9, lambda: churn.node(seconds / 10, "--perf-basic-prof")),
        (seconds / 6, lambda: churn.mappings(60_000)),
        (seconds / 3, lambda: churn.perf_map_lines(5_000_000)),
        (5, agent.metrics),
        (5, lambda: agent.get("/healthz")),
        (10, lambda: agent.get("/debug/pprof/profile", seconds=9)),
        (45, lambda: agent.get("/debug/pprof/profile", seconds=2, hz=499)),
        (20, lambda: agent.get("/api/v1/profile", format=choose(formats), from_="-3m")),
        (20, lambda: agent.api("timeline", by="service", from_="-3m")),
        (60, lambda: agent.api("labels")),
    ]


def repeat(period, chore, ended):
    due = time.monotonic()
    try:
        while not ended.wait(max(0, due - time.monotonic())):
            due = time.monotonic() + period
            chore()
    finally:
        ended.set()


def watch(agent, churn, seconds):
    """Does the chores for so long, and returns the agent's holdings at even steps."""
    ended, readings, start = threading.Event(), [], time.monotonic()
    work = chores(churn, agent, seconds)
    print("| Minute | MB | Heap MB | Descriptors | Map entries |\n|---|---|---|---|---|")
    with ThreadPoolExecutor(len(work)) as pool:
        running = [pool.submit(repeat, *chore, ended) for chore in work]
        try:
            while not ended.wait(2) and time.monotonic() < start + seconds - 2:
                readings.append(holdings(agent.pid))
                if len(readings) % 30 == 0:
                    row = medians(readings[-30:])
                    minute = (time.monotonic() - start) / 60
                    print(
                        "| {:.0f} | {:.1f} | {:.1f} | {:.0f} | {:.0f} |".format(minute, *row),
                        flush=True,
                    )
        finally:
            ended.set()
        for chore in as_completed(running):
            if failure := chore.exception():
                print(f"A chore failed: {failure}", flush=True)
            chore.result()
    return readings


def medians(readings):
    return Holdings(*map(statistics.median, zip(*readings, strict=True)))


def highs(readings):
    """The 95th percentiles."""
    return Holdings(*(statistics.quantiles(each, n=20)[-1] for each in zip(*readings, strict=True)))


def check_holdings(readings, minutes):
    typical = highs(readings).megabytes
    peak = max(reading.megabytes for reading in readings)
    yield typical * 1e6 <= BUDGET, f"memory, 95th percentile: {typical:.1f} MB; peak {peak:.1f} MB"
    if minutes < 3 * FILLING_MINUTES:
        print(f"Levelling off is not judged in under {3 * FILLING_MINUTES} minutes.")
        return
    third = len(readings) // 3
    earlier, last = highs(readings[:-third]), highs(readings[-third:])
    for name, before, after, slack in zip(Holdings._fields, earlier, last, SLACK, strict=True):
        yield after <= before + slack, f"{name}: {before:.1f}, and in the last third {after:.1f}"


def settled_metrics(agent):
    """Gauges take snapshots even of nothing, and each waits in the open window for a while."""
    for _ in range(1200):
        metrics = agent.metrics()
        if metrics.total("samples_stored_total") == metrics.total("samples_delivered_total"):
            break
        time.sleep(0.1)
    return metrics


def check_samples(agent, receiver, start):
    # What is to be stored is on disk within two windows of the last sample.
    time.sleep(25)
    receiver.rule = None
    wait_for(lambda: not agent.metrics().total("push_lag_seconds"), "push", timeout=600, interval=2)
    metrics, end = settled_metrics(agent), time.time()
    stacks = agent.stored("--from=-30d")
    taken, lost = metrics.total("samples_taken_total"), metrics.total("samples_lost_total")
    stored, thinned = (
        metrics.total("samples_stored_total"),
        metrics.total("samples_lost_total", cause="thinned"),
    )
    queried = stacks.total()
    pushed = Counter()
    for sample in receiver.samples():
        pushed[sample.weight_type[0]] += sample.count
    whole = metrics.total("samples_whole_total") / metrics.total("samples_with_user_stack_total")
    yield (
        taken == stored + lost,
        f"{taken:.0f} samples taken: {stored:.0f} stored and {lost:.0f} lost",
    )
    counts = {row["value"]: row["samples"] for row in agent.api("labels", from_="-30d")["event"]}
    counts |= {gauge: sum(agent.snapshots(gauge, start, end)) for gauge in GAUGES}
    found = sum(counts.values())
    # Those that thinning keeps count for the others too, which is right on average.
    slack = 2048 * bool(thinned) + 2 * thinned
    yield stored <= found <= stored + slack, f"{found} samples in queries: {counts}"
    sent, kept = (each["wakeup"] + each["alloc"] for each in (pushed, counts))
    yield sent <= kept <= sent + slack, f"{kept} waits and allocations in a query, {sent} pushed"
    yield pushed["cpu"] == queried, f"{queried} CPU samples in a query, {pushed['cpu']} pushed"
    yield all(pushed[event] for event in OTHER_EVENTS), f"pushed: {dict(pushed)}"
    yield whole >= 0.98, f"{whole:.2%} of stacks whole"
    for (name, labels), value in metrics.items():
        if value and (cause := dict(labels).get("cause")):
            print(f"      {name} {cause}: {value:.0f}")


def main(minutes):
    start = time.time()
    flags = ["-F", HZ, "-e", ",".join(["cpu-clock", *OTHER_EVENTS])]
    with (
        tempfile.TemporaryDirectory(prefix="smolder-soak-") as folder,
        Cgroup() as cgroup,
        Receiver("otlp", rule=flapping()) as receiver,
        Agent(cgroup, Path(folder, "data"), *flags, receiver.flag("flapping")) as agent,
    ):
        churn = Churn(cgroup, Path(folder))
        try:
            readings = watch(agent, churn, minutes * 60)
            print(f"\n{churn.started} short processes ran.")
            checks = [*check_holdings(readings, minutes), *check_samples(agent, receiver, start)]
            checks.append((agent.stop() == 0, "the agent stops cleanly"))
        finally:
            print(agent.output())
    for passed, text in checks:
        print("ok   " if passed else "FAIL ", text)
    return 0 if all(passed for passed, _ in checks) else 1


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1])))
