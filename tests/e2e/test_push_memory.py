"""What each kind of back end is sent of alloc, heap and rss, against the store."""

import contextlib
from collections import Counter

import pytest

from harness import smolder, wait_for
from harness.agent import Agent
from harness.cgroups import Cgroup
from harness.memory import MIB, stop_after_leaks
from harness.pushing import names_of, pushing
from harness.receivers import Receiver
from harness.stacks import parse_jsonl

KINDS = ["pyroscope", "parca", "otlp"]
EVENTS = ["alloc", "heap", "rss"]
# The series of one snapshot are a few nanoseconds apart.
SNAPSHOT_SPREAD = 100_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data = tmp_path_factory.mktemp("memory") / "data"
    with Cgroup() as cgroup, Agent(cgroup, data, "-e", ",".join(EVENTS)) as agent:
        stop_after_leaks(agent, cgroup)
    return data


@pytest.fixture(scope="module")
def received(folder, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        to = {kind: stack.enter_context(Receiver(kind)) for kind in KINDS}
        flags = [receiver.flag(kind) for kind, receiver in to.items()]
        agent = stack.enter_context(pushing(folder, tmp_path_factory.mktemp("push") / "d", *flags))
        wait_for(lambda: all(receiver.requests for receiver in to.values()), "first requests")
        wait_for(lambda: not agent.metrics().total("push_lag_seconds"), "the end", interval=0.25)
        return {kind: receiver.samples() for kind, receiver in to.items()}


def stored_bytes(folder, event):
    argv = ["query", "--data-dir", folder, "--from=-1h", "--match", f"event={event}"]
    sizes = Counter()
    for sample in parse_jsonl(smolder(*argv, "-o", "-", "--format", "jsonl").stdout):
        sizes[names_of(sample)] += sample["weight"]
    return sizes


@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("kind", KINDS)
def test_pushed_bytes_are_the_stores(folder, received, kind, event):
    samples = [sample for sample in received[kind] if sample.weight_type == (event, "bytes")]
    assert samples, {sample.weight_type for sample in received[kind]}
    is_level = event != "alloc"
    assert {not sample.duration for sample in samples} == {is_level}
    since = max(sample.time for sample in samples) - SNAPSHOT_SPREAD if is_level else 0
    sizes = Counter()
    for sample in samples:
        sizes[sample.frames] += sample.weight * (sample.time >= since)
    assert +sizes == +stored_bytes(folder, event)
    assert sizes.total() >= 32 * MIB
