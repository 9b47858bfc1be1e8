"""Runtimes are found in time: in brief processes, in many workers, and two in one process."""

import re
import subprocess
import sys

import pytest

from harness import WORKLOADS, jdks, record, record_samples, run, wait_for, workload
from harness.agent import start_agent  # noqa: F401

BRIEF = WORKLOADS / "python/brief.py"


@pytest.fixture(params=["static", "shared"])
def python(request):
    """The second has its interpreter at another address in each process."""
    library = f"-l:libpython3.{sys.version_info[1]}.so.1.0"
    return (
        sys.executable
        if request.param == "static"
        else workload("python/shared_main.c", library, name="python3")
    )


def assert_frames_or_mark(agent, least):
    """Of the samples that ran Python code, 98% have its frames and the others are marked."""
    taken = agent.metrics().total("samples_taken_total")
    metrics = agent.wait_for_metric("samples_delivered_total", taken)
    stacks = agent.stacks()
    with_frames = stacks.containing("<module>")
    without = stacks.containing("Py_RunMain").containing("_PyEval_EvalFrameDefault")
    without = without.where(lambda stack: stack not in with_frames)
    assert with_frames.total() >= least, stacks
    assert without.total() <= 0.02 * with_frames.total(), without
    assert metrics.total("stacks_truncated_total", cause="runtime_missing") >= without.total() - 2
    assert without.truncated().total() >= without.total() - 2, without


def test_scripts_of_30_ms_have_their_frames(python, start_agent, spawn, cgroup):
    """As on most hosts, some Python program sleeps there, so the agent starts with the walker."""
    spawn([python, "-S", BRIEF, 0, 1], cgroup=cgroup, stdin=subprocess.PIPE).wait_for_output(
        "ready"
    )
    agent = start_agent("-F", "99")
    run(cgroup.wrap(["sh", "-c", f"for i in $(seq 100); do {python} -S {BRIEF} 0.022; done"]))
    assert_frames_or_mark(agent, 170)


def test_more_workers_than_the_kernel_s_table_holds(python, start_agent, spawn, cgroup):
    master = spawn([python, "-S", BRIEF, 0.002, 800], cgroup=cgroup, stdin=subprocess.PIPE)
    master.wait_for_output("ready")
    agent = start_agent("-F", "499")
    master.stdin.close()
    master.wait()
    assert_frames_or_mark(agent, 500)


def test_a_command_s_samples_have_frames_or_are_marked(python):
    """Its first samples race the collector. Once one has frames, all do."""
    samples = record_samples(python, "-S", BRIEF, 0.5)
    kinds = ""
    for stack in (sample["stack"] for sample in samples):
        loops = sum(frame["name"] == "_PyEval_EvalFrameDefault" for frame in stack[:-1])
        if any(frame["kind"] == "python" for frame in stack):
            kinds += "f"
        elif stack[0]["name"] == "[truncated]":
            kinds += "m"
        else:
            assert loops <= 1, stack  # one that has only just been called has no frame yet
    assert re.fullmatch("m*f{400,}", kinds), kinds


def test_a_jvm_inside_python_has_the_frames_of_both():
    script = WORKLOADS / "python/calls_java.py"
    stacks = record(sys.executable, script, jdks.jdk() / "lib/server/libjvm.so", jdks.classes())
    inner = stacks.where(lambda stack: any(frame.startswith("Guest.inner") for frame in stack))
    chain = re.compile(r";_start;.*;<module>;call_java;jni;.*;Guest\.outer[^;]*;Guest\.inner")
    assert inner.total() > 300, stacks
    assert inner.where(lambda stack: chain.search(";".join(stack))) == inner


def sampler_size(agent):
    """The bytes of the program that the stub now calls, without what the verifier found dead."""
    links = run(["sh", "-c", f"cat /proc/{agent.pid}/fdinfo/*"], status=None).stdout
    stub = re.search(r"map_type:\t3\n.*?map_id:\t(\d+)", links, re.S)[1]
    dump = run(["/usr/sbin/bpftool", "map", "dump", "id", stub]).stdout
    program = int.from_bytes(bytes.fromhex(re.search(r"value: ([0-9a-f ]+)", dump)[1]), "little")
    shown = run(["/usr/sbin/bpftool", "prog", "show", "id", program]).stdout
    return int(re.search(r"xlated (\d+)B", shown)[1])


def test_a_walker_is_loaded_once_its_runtime_runs(start_agent, spawn, cgroup):
    agent = start_agent("-F", "99")
    spawn([workload("service.c"), 60], cgroup=cgroup)
    agent.wait_for_metric("samples_delivered_total", 10)
    before = sampler_size(agent)
    spawn([sys.executable, BRIEF, 60], cgroup=cgroup)
    wait_for(lambda: agent.stacks().containing("<module>", "work"), interval=0.25)
    assert sampler_size(agent) > 1.2 * before


def test_a_target_whose_memory_stalls_stops_nothing_else(start_agent, spawn, cgroup):
    stalled = spawn([workload("python/stalled.c", "-rdynamic")], cgroup=cgroup)
    stalled.wait_for_output("ready")
    agent = start_agent("-F", "99")
    agent.wait_for_metric("strain_total", cause="stalled_reads")
    spawn([sys.executable, BRIEF, 60], cgroup=cgroup)
    wait_for(lambda: agent.stacks().containing("<module>", "work"), interval=0.25)
    agent.wait_for_metric("stacks_truncated_total", cause="stalled")
    assert agent.stacks().truncated().containing("main", "_PyEval_EvalFrameDefault")
    assert agent.metrics().total("samples_lost_total") == 0
    agent.terminate()
    assert agent.wait() == 0
