"""Processes and their code come and go, and each sample gets the stack and names of its moment."""

import json
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import (
    SMOLDER,
    assert_share,
    need_bpf,
    parse_folded,
    parse_jsonl,
    record,
    record_samples,
    run,
    wait_for,
    workload,
)


def lives():
    return workload("processes/lives.c", "-pthread")


def twins(*flags):
    """Two files whose functions lie at the same addresses, with other names and frame sizes."""
    return [
        workload("processes/twin.c", f"-DNAME={name}", f"-DFRAME={size}", *flags, name=name)
        for name, size in (("north", 200), ("south", 600))
    ]


def assert_whole(stacks):
    """After a fork, a page of the stack is absent for the moment that it is being copied."""
    unreadable = sum(map(int, re.findall(r"(\d+) unreadable", stacks.log)))
    assert stacks.truncated().total() <= min(unreadable, 3), stacks.truncated()


def assert_twins_are_told_apart(stacks, least):
    for name, other in (("north", "south"), ("south", "north")):
        own = stacks.of_process(name)
        assert own.containing("main", f"{name}_branch", f"{name}_leaf").total() >= least, stacks
        assert not own.where(lambda stack, other=other: any(other in frame for frame in stack))
    assert_whole(stacks)


def test_processes_of_5_ms_are_whole_and_named_from_their_first_sample():
    north, south = twins()
    stacks = record("sh", "-c", f"for i in $(seq 30); do {north} 0.005; {south} 0.005; done")
    assert_twins_are_told_apart(stacks, least=90)


def test_a_child_that_never_execs_has_its_parents_code():
    stacks = record(lives(), "forks", 50)
    assert stacks.containing("main", "forks", "in_child").total() >= 150
    assert_whole(stacks)


def test_an_exec_at_the_same_addresses_changes_rules_and_names():
    north, south = twins("-no-pie")
    assert_twins_are_told_apart(record(*[north, 0.01, south, 0.01] * 15), least=100)


def test_a_reused_pid_is_another_process():
    stacks = record(lives(), "one_pid", *twins("-no-pie"))
    assert_twins_are_told_apart(stacks, least=50)


def test_a_process_outlives_its_main_thread_and_keeps_its_name():
    samples = record_samples(lives(), "orphan", 0.2)
    for function, thread in (("before_rename", "lives"), ("after_rename", "renamed")):
        own = [s for s in samples if any(frame["name"] == function for frame in s["stack"])]
        assert len(own) >= 150
        assert {(s["process"], s["thread"]) for s in own} == {("lives", thread)}
        assert all(s["tid"] != s["pid"] for s in own)
        assert not [s for s in own if "[truncated]" in json.dumps(s["stack"])]


def test_attaching_after_the_main_thread_has_exited(spawn):
    process = spawn([lives(), "orphan", 100])
    status = Path(f"/proc/{process.pid}/status")
    wait_for(lambda: "State:\tZ" in status.read_text(), "the main thread to exit")
    stacks = record(flags=["-p", process.pid, "-d", "1s", "-F", 999])
    assert stacks.of_process("lives").containing("outlive", "before_rename").total() >= 20
    assert_whole(stacks)


def test_attaching_follows_threads_old_and_new_and_counts_each_once(spawn):
    process = spawn([lives(), "threads"])
    wait_for(lambda: process.cpu_seconds() > 0.05, "the threads to start")
    before = process.cpu_seconds()
    samples = record_samples(flags=["-p", process.pid, "-d", "2s", "-F", 999])
    assert len({sample["tid"] for sample in samples}) > 2
    assert 20 <= len(samples) <= (process.cpu_seconds() - before + 0.03) * 1100


def test_a_program_started_through_the_loader():
    north, _ = twins()
    loader = re.search(r"interpreter: (.*)\]", run(["readelf", "-l", north]).stdout)[1]
    stacks = record(loader, north, 0.2)
    assert stacks.containing("main", "north_branch", "north_leaf").total() >= 150
    assert_whole(stacks)


def test_a_library_that_takes_anothers_address_gets_its_own_rules_and_names():
    stacks = record(lives(), "swaps", *twins("-shared", "-fPIC"))
    for caller, name in (("use_first", "north"), ("use_second", "south")):
        right = stacks.containing("swaps", caller, "call_library", f"{name}_branch", f"{name}_leaf")
        named = stacks.containing(f"{name}_leaf")
        assert right.total() >= 180
        # Only the first swap, which nothing foretells, can leave the kernel with the old rules.
        assert named.total() - right.total() == named.truncated().total() <= 12, named


def test_sixty_thousand_mappings():
    north, _ = twins("-shared", "-fPIC")
    stacks = record(lives(), "mappings", 60000, north)
    assert stacks.containing("main", "mappings", "call_library", "north_branch").total() >= 700


def test_a_process_that_enters_the_cgroup_later_is_named(spawn, cgroup):
    need_bpf()
    north, _ = twins()
    process = spawn([north, 100])
    recorder = spawn(
        [SMOLDER, "record", "--cgroup", cgroup, "-F", 999, "-o", "-", "--format", "folded"]
    )
    recorder.wait_for_output("recording")
    cgroup.add(process.pid)
    before = process.cpu_seconds()
    wait_for(lambda: process.cpu_seconds() > before + 0.2, "it to work there")
    assert recorder.stop() == 0
    assert "main;north_branch;north_leaf" in recorder.output()
    assert "[truncated]" not in recorder.output()


def test_samples_carry_their_cgroup(cgroup):
    north, _ = twins()
    samples = record_samples(*cgroup.wrap([north, 0.1]))
    assert {s["labels"]["cgroup"] for s in samples if s["process"] == "north"} == {cgroup.name}


def test_totals_agree_with_the_kernels_own_account():
    script = "import os, subprocess, sys; subprocess.run(sys.argv[1:]); print(sum(os.times()[:4]))"
    stacks = record(sys.executable, "-S", "-c", script, workload("call_tree.c"), 1)
    seconds = float(stacks.log.split()[0])
    assert stacks.total() / 999 == pytest.approx(seconds, rel=0.1)
    # The other half is in the kernel: reading or, on a busy host for a good part, in clock().
    assert_share(stacks.containing("user_leaf"), stacks, 0.5, slack=0.08)
    assert stacks.containing("kernel_leaf")


@pytest.mark.parametrize("nested", [[], ["unshare", "--pid", "--fork"]], ids=["flat", "nested"])
def test_inside_pid_and_time_namespaces(nested):
    need_bpf()
    north, _ = twins()
    inside = ["unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic", "86400"]
    # /proc belongs to smolder's namespace, so there even a nested task finds the pid to expect.
    script = f"read pid rest </proc/self/stat; echo $pid; exec {north} 0.2"
    started = time.time_ns()
    result = run(
        [
            *inside,
            SMOLDER,
            "record",
            "-o",
            "-",
            "--format",
            "jsonl",
            "--",
            *nested,
            "sh",
            "-c",
            script,
        ]
    )
    samples = [s for s in parse_jsonl(result.stdout) if s["process"] == "north"]
    assert {sample["pid"] for sample in samples} == {int(result.stderr.split()[0])}
    assert sum("north_branch" in json.dumps(sample["stack"]) for sample in samples) >= 150
    assert all(started < sample["wall_ns"] < time.time_ns() for sample in samples)
    assert "100.0% whole" in result.stderr


def test_lost_process_events_do_not_cost_a_steady_process_its_names(spawn, cgroup, tmp_path):
    need_bpf()
    north, _ = twins()
    steady = spawn([north, 100], cgroup=cgroup)
    output = tmp_path / "x.folded"
    recorder = spawn([SMOLDER, "record", "--cgroup", cgroup, "-F", 199, "-o", output])
    recorder.wait_for_output("recording")

    def work():
        before = steady.cpu_seconds()
        wait_for(lambda: steady.cpu_seconds() > before + 0.3, "it to work")

    work()
    recorder.send_signal(signal.SIGSTOP)
    run(cgroup.wrap([lives(), "mappings", 20000, twins("-shared", "-fPIC")[1]]))
    work()
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stop() == 0
    assert "process_events" in recorder.output()
    stacks = parse_folded(output.read_text()).of_process("north")
    assert stacks.containing("main", "north_branch", "north_leaf").total() >= 100
    # The ring of samples has filled too, which can cut a stack but never its leaf.
    assert not stacks.containing("[unknown]")


def test_a_parent_keeps_its_names_while_its_children_exec(spawn):
    script = "while :; do /bin/true; i=0; while [ $i -lt 2000 ]; do i=$((i + 1)); done; done"
    parent = spawn(["sh", "-c", script])
    stacks = record(flags=["-p", parent.pid, "-d", "1s", "-F", 999]).of_process("sh")
    assert stacks.containing("__libc_start_main").total() >= 20
    assert_whole(stacks)
