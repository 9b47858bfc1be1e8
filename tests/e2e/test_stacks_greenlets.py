"""A greenlet's stack starts at its entry, and has none of the frames that lie dead above it."""

import shutil
import subprocess
from collections import Counter

import pytest

from harness import WORKLOADS, Process, Stacks, assert_share, need_tool, record_released, run, tools

SCRIPT = WORKLOADS / "fibers/greenlets.py"
# A Python, and a wheel of greenlet for it.
WHEELS = {
    "3.9-greenlet-1": ("python=3.9.23=*_cpython", "1.1.3"),
    "3.9": ("python=3.9.23=*_cpython", "3.2.4"),
    "3.10": ("python=3.10.22", "2.0.2"),
    "3.11": ("python=3.11.17", "3.5.6"),
    "3.12": ("python=3.12.15", "3.0.3"),
    "3.13": ("python=3.13.16=*_cp313", "3.1.1"),
    "3.14": ("python=3.14.8=*_cp314", "3.5.6"),
    "3.14t": ("python=3.14.7=*_cp314t", "3.5.6"),
    "3.15": ("python=3.15.1=*_cp315", "3.5.6"),
}
IN_CI = ("3.9-greenlet-1", "3.15")
JOBS = [("first_job", "through_c", "spin"), ("second_job", "spin")]


def stripped_wheel(python, version):
    """A folder with that release of greenlet, whose module has only its exported symbols."""

    def fill(folder):
        wheel = ["--only-binary", ":all:", "--target", folder, f"greenlet=={version}"]
        run([python, "-m", "pip", "install", "-q", *wheel], timeout=tools.INSTALL_SECONDS)
        run([need_tool("strip", "binutils"), *folder.glob("greenlet/_greenlet*.so")])

    return tools.install(f"greenlet-{version}", (python, version), fill)


@pytest.fixture(
    params=[
        "debian",
        *(
            pytest.param(name, marks=pytest.mark.extra if name in IN_CI else pytest.mark.runtimes)
            for name in WHEELS
        ),
    ]
)
def python(request):
    if request.param == "debian":
        return ["/usr/bin/python3"]
    spec, version = WHEELS[request.param]
    program = tools.conda(spec) / "bin/python"
    return [shutil.which("env"), f"PYTHONPATH={stripped_wheel(program, version)}", program]


def python_stacks(python, shape, seconds):
    """Python frames and markers, under the native frame at which each stack starts."""
    stacks = Counter()
    with Process([*python, SCRIPT, shape, seconds], stdin=subprocess.PIPE) as held:
        held.wait_for_output("ready")
        samples = record_released(held, flags=["-F", "2000"])
    for sample in samples:
        frames = [frame for frame in sample["stack"] if frame["kind"] != "kernel"]
        own = [frame["name"] for frame in frames if frame["kind"] in ("python", "marker")]
        if root := next((frame for frame in frames if frame["kind"] != "marker"), None):
            stacks[root["name"], *own] += 1
    return Stacks(stacks)


def in_jobs(stacks):
    return stacks.containing("first_job") + stacks.containing("second_job")


def assert_own_frames_only(stacks):
    for stack in in_jobs(stacks):
        assert stack[0] != "_start", stack
        names = tuple(name for name in stack[1:] if name != "[truncated]")
        assert any(names == job[: len(names)] for job in JOBS), stack


def test_greenlets_have_only_their_own_frames(python):
    stacks = python_stacks(python, "working", 0.4)
    assert_own_frames_only(stacks)
    spinning = stacks.containing("spin")
    whole = spinning.where(lambda stack: stack[1:] in JOBS)
    assert whole.total() >= 0.99 * spinning.total(), spinning
    assert len({stack[0] for stack in whole}) == 1, whole
    assert_share(whole.containing("first_job"), whole, 0.75, slack=0.03)


def test_a_switch_belongs_to_neither_greenlet(python):
    stacks = python_stacks(python, "switching", 0.4)
    assert_own_frames_only(stacks)
    assert stacks.truncated().total() <= 0.02 * stacks.total(), stacks.truncated()
    bare = stacks.where(lambda stack: len(stack) == 1 and stack[0] != "_start")
    assert bare.total() > stacks.total() / 100, stacks


def test_gevent():
    spinning = python_stacks(["/usr/bin/python3"], "gevent", 0.4).containing("spin")
    whole = spinning.where(lambda stack: stack[1:] in JOBS and "inner_bootstrap" in stack[0])
    assert whole.total() >= 0.99 * spinning.total(), spinning
    assert_share(whole.containing("first_job"), whole, 0.75, slack=0.03)
