"""off-cpu, wall and wakeup in `record`."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (
    SMOLDER,
    need_bpf,
    parse_folded,
    parse_jsonl,
    record,
    record_samples,
    wait_for,
    workload,
)
from harness.recorder import recorder


@pytest.fixture(scope="module")
def program():
    need_bpf()
    return workload("events.c", "-pthread")


def names(sample):
    return [frame["name"] for frame in sample["stack"]]


def seconds(samples, function=None):
    return sum(s["weight"] for s in samples if not function or function in names(s)) / 1e9


def test_sleeps_of_75_to_25_read_so(program):
    stacks = record(program, "sleep", 100, flags=["-e", "off-cpu"])
    long, short = (stacks.containing("main", "nap", f) for f in ("long_nap", "short_nap"))
    assert long.total() / (long.total() + short.total()) == pytest.approx(0.75, abs=0.03), stacks
    # In microseconds. A timer is never early, but it is set a moment before the wait begins.
    assert 590_000 <= long.total() <= 700_000, stacks
    assert not stacks.truncated()
    assert re.search(r"\(off-cpu\)\n.*% +long_nap", stacks.log), stacks.log
    assert not [frame for stack in stacks for frame in stack if re.search("bpf|perf_", frame)]


def test_no_wait_is_lost_while_the_ring_has_room(program):
    stacks = record(program, "chatter", flags=["-e", "off-cpu", "-d", "1s"])
    assert stacks.containing("chatter"), stacks
    assert "wait_end" not in stacks.log


def test_nor_is_the_last_wait_of_a_thread_that_exits_as_it_wakes(program):
    stacks = record(program, "nappers", 4000, flags=["-e", "off-cpu"])
    assert stacks.containing("short_nap").total() >= 0.9 * 4000 * 2000, stacks
    assert "wait_end" not in stacks.log


def crowded(program, spawn):
    """A command line that must share its CPU with a busy process."""
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), program]
    spawn([*pinned, "spin", 60])
    return pinned


def test_preemption_is_not_blocking(program, spawn):
    stacks = record(*crowded(program, spawn), "mixed", 30, flags=["-e", "off-cpu"])
    assert stacks.containing("long_nap"), stacks
    assert not stacks.containing("spin"), stacks


def test_wall_adds_up_and_time_without_a_cpu_is_its_own_frame(program, spawn):
    stacks = record(*crowded(program, spawn), "mixed", 100, flags=["-e", "wall"])
    elapsed, runnable = map(float, re.search(r"elapsed (\S+) runnable (\S+)", stacks.log).groups())
    ours = stacks.containing("nap").where(lambda stack: stack[-1] == "[runnable]")
    assert ours.total() / 1e6 == pytest.approx(runnable, abs=0.05 * elapsed), stacks
    assert ours.containing("nap", "long_nap"), stacks
    assert stacks.containing("nap").total() / 1e6 == pytest.approx(elapsed, rel=0.1), stacks
    assert stacks.containing("nap", "spin").total() >= 150_000, stacks
    assert stacks.containing("nap", "long_nap").total() >= 590_000, stacks


def test_a_locks_holder_is_the_waker_of_all_its_waiters(program):
    stacks = record(program, "lock", 4, 40, flags=["-e", "wakeup"])
    waiting = stacks.containing("keep_wanting", "want_lock", "pthread_mutex_lock")
    by_holder = waiting.containing("[woken by events]", "_start").containing("hold_lock")
    assert by_holder.total() >= 0.95 * waiting.total() >= 0.95 * 40 * 10_000, stacks
    for stack in by_holder:
        assert stack.index("want_lock") < stack.index("[woken by events]") < stack.index("main")
    holding = stacks.containing("hold_lock", "nanosleep")
    by_timer = holding.containing("[woken by an interrupt]")
    assert by_timer.total() >= 0.8 * holding.total(), stacks
    assert by_timer + holding.containing("[waker unknown]") == holding, stacks
    assert not by_timer.containing("want_lock")
    assert ", 0 lost" in stacks.log


def test_a_locks_holder_is_named_though_smolder_was_late(program, spawn, tmp_path):
    target, stayer = (spawn([program, "wait", "lock", 4, 10]) for _ in range(2))
    for process in (target, stayer):
        process.wait_for_output("ready")
    flags = ["-e", "wakeup", "-p", f"{target.pid},{stayer.pid}"]
    with recorder(spawn, tmp_path / "p.folded", *flags) as recording:
        recording.send_signal(signal.SIGSTOP)
        target.send_signal(signal.SIGUSR2)
        assert target.wait(300) == 0
        recording.send_signal(signal.SIGCONT)
    waiting = parse_folded((tmp_path / "p.folded").read_text()).containing("keep_wanting")
    locked = waiting.containing("want_lock", "pthread_mutex_lock")
    assert locked.containing("hold_lock").total() >= 0.8 * locked.total() > 0, waiting


def test_a_waker_outside_the_target_is_not_named(program, spawn, tmp_path):
    target = spawn([program, "listen"], stdin=subprocess.PIPE)
    target.wait_for_output("ready")

    def write_and_let_it_block():
        before = switches(target.pid)
        os.write(target.stdin.fileno(), b"x")
        wait_for(lambda: switches(target.pid) > before, "it to block again", interval=0.01)

    with recorder(spawn, tmp_path / "p.jsonl", "-e", "wakeup", "-p", target.pid):
        for _ in range(10):
            write_and_let_it_block()
    samples = parse_jsonl((tmp_path / "p.jsonl").read_text())
    assert {sample["pid"] for sample in samples} == {target.pid}
    endings = [names(sample)[-1] for sample in samples if "read_input" in names(sample)]
    assert endings.count("[woken by another process]") >= 7
    assert endings[-1] == "[still waiting]"


@pytest.mark.parametrize("event", ["off-cpu", "wall", "wakeup"])
@pytest.mark.parametrize("by", ["pid", "cgroup"])
def test_threads_blocked_from_start_to_end_have_whole_stacks(program, spawn, cgroup, event, by):
    target = spawn([program, "idle", 3], cgroup=cgroup.child("inner"))
    bystander = spawn([program, "idle", 1])
    for process in (target, bystander):
        process.wait_for_output("ready")
    tasks = Path(f"/proc/{target.pid}/task")
    wait_for(lambda: all("pause" in (task / "wchan").read_text() for task in tasks.iterdir()))
    scope = ["-p", target.pid] if by == "pid" else ["--cgroup", cgroup]
    samples = record_samples(flags=["-e", event, "-d", "300ms", *scope])
    assert {sample["pid"] for sample in samples} == {target.pid}
    threads = {sample["tid"] for sample in samples}
    times = [seconds([s for s in samples if s["tid"] == tid], "forever") for tid in threads]
    assert len(times) == 4
    assert min(times) >= 0.29, times
    assert max(times) - min(times) < 0.01, times
    assert not [sample for sample in samples if "[truncated]" in names(sample)]


def test_wait_that_is_open_at_the_end_counts(program):
    samples = record_samples(program, "idle", 0, flags=["-e", "off-cpu", "-d", "2500ms"])
    idle = [sample for sample in samples if "forever" in names(sample)]
    assert len(idle) >= 2, "a long wait comes in stretches"
    assert 1 <= seconds(idle) <= 4


def test_long_wait_after_a_burst_is_neither_missed_nor_multiplied(program, spawn, tmp_path):
    target = spawn([program, "chatter"])
    target.wait_for_output("ready")
    path = tmp_path / "p.jsonl"
    process = spawn([SMOLDER, "record", "-e", "off-cpu", "-F", 1, "-p", target.pid, "-o", path])
    process.wait_for_output("recording until interrupted")
    before = switches(target.pid)
    wait_for(lambda: switches(target.pid) > before + 1000, "a burst of waits")
    began = time.monotonic()
    target.send_signal(signal.SIGUSR1)
    target.wait_for_output("idle")
    time.sleep(3.5)
    assert process.stop(signal.SIGINT) == 0
    samples = parse_jsonl(path.read_text())
    assert len([sample for sample in samples if "chatter" in names(sample)]) < 300
    # Only its first stretch, up to when it was found, is left to chance.
    idle = [sample for sample in samples if "forever" in names(sample)]
    assert idle, process.output()
    assert seconds(idle[1:] or idle) <= time.monotonic() - began
    assert seconds(idle) >= 1


def switches(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.MULTILINE)[1])
