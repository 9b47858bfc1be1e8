"""alloc and heap on a cgroup, from programs that were started without the preloaded sampler."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (
    SMOLDER,
    WORKLOADS,
    Process,
    assert_share,
    need_bpf,
    parse_folded,
    wait_for,
    workload,
)
from harness.agent import start_agent  # noqa: F401
from harness.jdks import classes, jdk
from harness.memory import LIBRARY, MIB, go_build, go_in_use, program, release, under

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
    wait_for(
        lambda: of_process(agent.stacks(match="event=alloc", status=None), "new"),
        "a reading",
        interval=0.25,
    )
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


@pytest.mark.extra
def test_a_go_profile_of_many_stacks_is_read_whole_or_not_at_all(
    start_agent, start, cgroup, tmp_path
):
    branches = go_build(WORKLOADS / "memory/branches.go", tmp_path, name="fits")
    release(start(cgroup, copy_as(branches, tmp_path, "huge"), 17))
    release(start(cgroup, branches, 11))
    agent = start_agent("-e", "heap", "--max-memory", "48MiB")
    assert agent.stop() == 0
    assert "huge is a Go program whose heap profile has more stacks" in agent.output()
    stacks = agent.stored("--match", "event=heap")
    assert under(stacks, "main.branch") == 64 << 11, stacks
    assert not of_process(stacks, "huge")
    assert "never fired" not in agent.output()


def unseen_heaps(agent):
    return agent.metrics().total("strain_total", cause="heap_unseen")


def sampler(*flags):
    return workload("memory/own_sampler.c", *flags)


def has_breakpoints(process):
    """Whether its code differs from the files that it has mapped."""
    proc = Path(f"/proc/{process.pid}")
    code = re.findall(r"(\w+)-(\w+) r-xp (\w+) .* /", (proc / "maps").read_text())
    assert code
    with open(proc / "mem", "rb") as memory:
        for start, end, offset in ([int(word, 16) for word in each] for each in code):
            with open(proc / f"map_files/{start:x}-{end:x}", "rb") as file:
                stored = os.pread(file.fileno(), end - start, offset)
            if os.pread(memory.fileno(), len(stored), start) != stored:
                return True
    return False


def wait_for_probes(start, cgroup, *processes):
    """Processes are probed one after another, so these have all of theirs once a later has any."""
    wait_for(lambda: all(map(has_breakpoints, processes)), "probes")
    later = start(cgroup, sampler())
    wait_for(lambda: has_breakpoints(later), "probes in a later process")
    later.stop()


def perf_events(process):
    count = 0
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "perf_event" in os.readlink(link)
    return count


def test_the_agent_probes_the_samplers_that_it_admits_and_no_others(
    start_agent, start, cgroup, tmp_path
):
    vault = cgroup.child("vault")
    probed = [start(cgroup.child("first"), sampler())]
    spared = [start(vault, sampler()), start(None, sampler())]
    agent = start_agent("-e", "heap,alloc", "--exclude", f"cgroup={vault.name}")
    for name, flag in (("datadog", '-DPROVIDER="ddheap"'), ("no_free", "-DWITHOUT_FREE")):
        probed.append(start(cgroup.child(name), copy_as(sampler(flag), tmp_path, name)))
    preloaded = start(cgroup.child("ours"), "env", f"LD_PRELOAD={LIBRARY}", program(), "calls")
    wait_for_probes(start, cgroup.child("later"), *probed)
    assert not any(map(has_breakpoints, spared))
    for process in (*probed, *spared, preloaded):
        release(process)
    assert agent.stop() == 0
    assert not any(map(has_breakpoints, probed))

    heap, alloc = (agent.stored("--match", f"event={event}") for event in ("heap", "alloc"))
    for name in ("own_sampler", "datadog", "no_free"):
        own = of_process(heap, name)
        assert under(own, "leak") == own.total() == (name != "no_free") * 16 * MIB, heap
        assert under(of_process(alloc, name), "churn") == 32 * MIB, alloc
    assert (under(heap, "by_calloc"), under(alloc, "by_calloc")) == (8 * MIB, 12 * MIB)


def test_probes_go_when_a_process_leaves_or_ends(start, cgroup, tmp_path):
    inside, outside = cgroup.child("inside"), cgroup.child("outside")
    with recording("heap", inside, tmp_path / "heap.folded") as recorder:
        before = perf_events(recorder)
        stayer, leaver, ender = (
            start(inside, copy_as(sampler(), tmp_path, name))
            for name in ("stayer", "leaver", "ender")
        )
        wait_for_probes(start, inside, stayer, leaver, ender)
        for process in (stayer, leaver, ender):
            release(process)
        outside.add(leaver.pid)
        wait_for(lambda: not has_breakpoints(leaver), "the probes to go")
        ender.stop()
        wait_for(lambda: perf_events(recorder) == before + 2, "only the stayer's probes to be left")
        assert recorder.stop(signal.SIGINT) == 0
        assert "heap came from the otel_memory probes" in recorder.output()
    stacks = parse_folded((tmp_path / "heap.folded").read_text())
    assert of_process(stacks, "stayer").total() == stacks.total() == 16 * MIB, stacks


def test_probes_of_an_unknown_form_are_told_of_and_not_set(start, cgroup, tmp_path):
    odd = Path(copy_as(sampler(), tmp_path, "odd"))
    odd.write_bytes(odd.read_bytes().replace(b"alloc\08@", b"alloc\08?"))
    process = start(cgroup, odd)
    with recording("heap", cgroup, tmp_path / "heap.folded") as recorder:
        recorder.wait_for_output("odd could not be probed")
        assert not has_breakpoints(process)


@pytest.mark.extra
def test_the_agent_sees_java_allocate_unless_that_would_probe_every_object(
    start_agent, start, cgroup
):
    garbage = ["-Xmx64m", "-cp", classes(), "demo.Garbage"]
    java = start(cgroup, jdk() / "bin/java", *garbage)
    unbuffered = start(cgroup, jdk() / "bin/java", "-XX:-UseTLAB", *garbage)
    agent = start_agent("-e", "alloc")
    wait_for_probes(start, cgroup, java)
    agent.wait_for_output("-XX:-UseTLAB")
    assert not has_breakpoints(unbuffered)
    release(java)
    assert agent.stop() == 0
    stacks = agent.stored("--match", "event=alloc")
    arrays = stacks.where(lambda stack: stack[-2].startswith("demo.Garbage.bytes"))
    assert {stack[-1] for stack in arrays} == {"byte[]"}, stacks
    assert stacks.total() == pytest.approx(3e9, rel=0.15), stacks
    assert_share(arrays.total() // MIB, stacks.total() // MIB, 0.75, slack=0.01)
