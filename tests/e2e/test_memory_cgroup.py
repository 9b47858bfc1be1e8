"""alloc and heap on a cgroup, from programs that were started without the preloaded sampler."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

from harness import SMOLDER, WORKLOADS, Process, need_bpf, parse_folded, wait_for
from harness.agent import start_agent  # noqa: F401
from harness.memory import MIB, go_build, go_in_use, release, under

HOARD = WORKLOADS / "memory/hoard.go"


@pytest.fixture
def start():
    """start(cgroup, *argv) gives a workload that is ready, and waits for its byte of input."""
    with contextlib.ExitStack() as stack:

        def started(cgroup, *argv):
            process = stack.enter_context(Process(argv, cgroup=cgroup, stdin=subprocess.PIPE))
            process.wait_for_output("ready")
            return process

        yield started


@contextlib.contextmanager
def recording(events, cgroup, output):
    need_bpf()
    with Process([SMOLDER, "record", "-e", events, "--cgroup", cgroup, "-o", output]) as recorder:
        recorder.wait_for_output("recording until")
        yield recorder


def of_process(stacks, name):
    return stacks.where(lambda stack: stack[0] == name)


@pytest.fixture(scope="module")
def hoard(tmp_path_factory):
    return go_build(HOARD, tmp_path_factory.mktemp("go"))


def copy_as(program, folder, name):
    return shutil.copy(program, folder / name)


@pytest.mark.extra
def test_the_agent_reads_the_go_programs_that_it_admits(
    start_agent, start, cgroup, hoard, tmp_path
):
    def run_as(name, place):
        process = start(place, copy_as(hoard, tmp_path, name), tmp_path / f"{name}.pb.gz")
        release(process)
        return process

    vault = cgroup.child("vault")
    run_as("old", cgroup.child("first"))
    run_as("secret", vault)
    run_as("outside", None)
    agent = start_agent("-e", "heap,alloc", "--exclude", f"cgroup={vault.name}")
    run_as("new", cgroup.child("second"))
    assert agent.stop() == 0

    heap = agent.stored("--match", "event=heap")
    assert {stack[0] for stack in heap} == {"old", "new"}, heap
    for name, place in (("old", "first"), ("new", "second")):
        own = agent.stored("--match", "event=heap", "--match", f"cgroup={cgroup.name}/{place}")
        assert own == of_process(heap, name)
        for function, size in go_in_use(tmp_path / f"{name}.pb.gz").items():
            assert under(own, function) == pytest.approx(size, rel=0.01), own
    alloc = agent.stored("--match", "event=alloc")
    assert under(of_process(alloc, "old"), "main.churn") == 0, alloc
    kept = of_process(heap, "new").containing("main.inlined_[i]")
    assert of_process(alloc, "new").containing("main.inlined_[i]") == kept != {}
    assert "never fired" not in agent.output()


@pytest.mark.extra
def test_go_programs_are_read_while_they_are_in_the_target(start, cgroup, hoard, tmp_path):
    inside, outside = cgroup.child("inside"), cgroup.child("outside")
    comer = start(outside, copy_as(hoard, tmp_path, "comer"), os.devnull)
    with recording("heap", inside, tmp_path / "heap.folded") as recorder:
        leaver = start(inside, copy_as(hoard, tmp_path, "leaver"), os.devnull)
        ender = start(inside, copy_as(hoard, tmp_path, "ender"), os.devnull)
        for process in (comer, leaver, ender):
            release(process)
        # Processes take turns, so these two have been read once a later one is told of.
        start(inside, go_build(HOARD, tmp_path, "-ldflags=-s"), os.devnull)
        recorder.wait_for_output("without symbols")
        inside.add(comer.pid)
        outside.add(leaver.pid)
        ender.stop()
        assert recorder.stop(signal.SIGINT) == 0
        log = recorder.output()
    stacks = parse_folded((tmp_path / "heap.folded").read_text())
    assert {stack[0] for stack in stacks} == {"comer"}, stacks
    assert under(stacks, "main.most") > 16 * MIB
    assert "heap came from Go's own heap profile, at no cost" in log


@pytest.mark.extra
def test_go_programs_that_cannot_be_read_are_counted_and_one_is_named(
    start_agent, start, cgroup, tmp_path
):
    stripped = go_build(HOARD, tmp_path, "-ldflags=-s")
    for name in ("one", "two", "three", "secret"):
        start(cgroup, copy_as(stripped, tmp_path, name), os.devnull)
    agent = start_agent("-e", "heap", "--exclude", "process=secret")
    wait_for(lambda: unseen_heaps(agent) >= 3, "three unseen heaps")
    assert unseen_heaps(agent) == 3
    assert agent.stop() == 0
    assert agent.output().count("is a Go program without symbols") == 1


def unseen_heaps(agent):
    return agent.metrics().total("strain_total", cause="heap_unseen")
