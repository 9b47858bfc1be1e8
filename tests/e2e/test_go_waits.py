"""Goroutines that wait without a thread, under off-cpu and wall."""

import re
import subprocess
from collections import Counter, defaultdict

import pytest

from harness import WORKLOADS, need_tool, record, record_samples, smolder, wait_for
from harness.agent import start_agent  # noqa: F401
from harness.gos import go, go_program, go_versions  # noqa: F401

SOURCE = WORKLOADS / "parked.go"
COUNTS = {"main.onMutex": 5, "main.onChannel": 3, "main.asleep": 1}
WAITS = {
    "main.onMutex": ("mutex", r"sync\.Mutex\.Lock|semacquire"),
    "main.onChannel": ("channel", "chan receive"),
    "main.asleep": ("sleep", "sleep"),
}


@pytest.fixture
def program():
    return go_program(need_tool("go", "golang-go"), SOURCE)


def start(spawn, program, mode=1, **options):
    process = spawn([program, mode], stdin=subprocess.PIPE, **options)
    process.wait_for_output("ready")
    return process


def flags_for(process, event="off-cpu"):
    return ["-e", event, "-p", process.pid, "-d", "0.7s"]


def names_of(sample):
    return [frame["name"] for frame in sample["stack"]]


def of_goroutines(samples):
    return [sample for sample in samples if sample["thread"] == "goroutines"]


def assert_waits_are_known(process):
    samples = record_samples(flags=flags_for(process))
    weights, lasted = Counter(), {}
    for sample in of_goroutines(samples):
        names = names_of(sample)
        lasted[sample["monotonic_ns"]] = sample["duration_ns"]
        if sample["attributes"] == {"kind": "restless"}:
            # A stack that was read while it changed would have some other depth.
            shape = (names.count("main.nap"), names.count("main.doze"))
            assert shape in ((1, 0), (0, 101)) or names[:2] == ["[truncated]", "[unknown]"], names
            continue
        (function,) = COUNTS.keys() & names
        label, reason = WAITS[function]
        assert names[0] == "runtime.goexit"
        assert re.fullmatch(rf"\[parked: ({reason})\]", names[-1])
        assert sample["attributes"] == {"kind": label}
        weights[function] += sample["weight"]
    elapsed = sum(lasted.values())
    assert {name: weight / elapsed for name, weight in weights.items()} == pytest.approx(COUNTS)
    reading = sum(each["weight"] for each in samples if "main.main" in names_of(each))
    assert elapsed == pytest.approx(reading, rel=0.25)
    idle = {"runtime.schedule", "runtime.sysmon", "os/signal.signal_recv"}
    assert not any(idle & set(names_of(sample)) for sample in samples)


@pytest.mark.parametrize("go", go_versions(*range(17, 26), 27), indirect=True)
def test_each_wait_has_its_stack_reason_labels_and_time(go, spawn):
    assert_waits_are_known(start(spawn, go_program(go, SOURCE)))


def test_a_position_independent_program(spawn):
    program = go_program(need_tool("go", "golang-go"), SOURCE, mode="pie")
    assert_waits_are_known(start(spawn, program))


def test_a_few_goroutines_stand_for_very_many(program, spawn):
    scale, looks = 2000, defaultdict(list)
    for sample in of_goroutines(record_samples(flags=flags_for(start(spawn, program, scale)))):
        looks[sample["monotonic_ns"]].append(sample)
    assert looks
    for samples in looks.values():
        assert len(samples) <= 32
        for function, count in COUNTS.items():
            found = sum(s["weight"] / s["duration_ns"] for s in samples if function in names_of(s))
            # Each kind lies together in the runtime's list, so only the draws at its ends can err.
            assert found == pytest.approx(count * scale, abs=3 * 10 * scale / 32)


@pytest.mark.parametrize("event", ["off-cpu", "wall"])
def test_the_table_ranks_the_function_that_blocked(program, event, spawn):
    result = smolder("record", *flags_for(start(spawn, program), event), "--format=txt", "-o", "-")
    assert re.findall(r"%.*  (\S+)  \(", result.stdout)[:2] == ["main.onMutex", "main.onChannel"]
    assert " 0 lost" in result.stderr


def test_wall_has_the_goroutines_that_wait_for_a_thread(program, spawn):
    process = start(spawn, program, "busy")
    stacks = record(flags=flags_for(process, "wall"))
    queued = stacks.containing("main.spin", "runtime.asyncPreempt").ending("[runnable]")
    assert queued
    assert all(stack[1] == "runtime.goexit" for stack in queued)
    assert not record(flags=flags_for(process)).ending("[runnable]")


def test_an_unknown_version_is_said_once_and_keeps_its_threads(program, spawn, tmp_path):
    future = tmp_path / "future"
    future.write_bytes(re.sub(rb"go1\.\d\d", b"go1.99", program.read_bytes()))
    future.chmod(0o755)
    stacks = record(flags=flags_for(start(spawn, future)))
    assert stacks.log.count("Go 1.99, and its goroutines' waits are not sampled") == 1
    assert stacks.containing("runtime.sysmon")
    assert not stacks.containing("main.onMutex")


def test_the_agent_finds_a_wait_by_its_label(program, start_agent, spawn, cgroup):
    agent = start_agent("-e", "off-cpu")
    start(spawn, program, cgroup=cgroup)
    wait_for(lambda: agent.stacks(match="kind=mutex").containing("main.onMutex"), "a goroutine")
    assert not agent.stacks(match="kind=mutex").containing("main.onChannel")
