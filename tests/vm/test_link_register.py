"""Where a call leaves its return address in a register, every caller is still in its place."""

import itertools
import re

import pytest
from recording import FEW, RATE

pytestmark = pytest.mark.guests("aarch64-*", "ppc64le-*")

# Each function of stepped.c under tour(), and its caller.
CALLERS = {
    "frameless_leaf": "tour",
    "framed_leaf": "tour",
    "non_leaf": "tour",
    "callee": "non_leaf",
    "descend": "tour",
    "variable_frame": "tour",
    "under_variable_frame": "variable_frame",
    "system_call": "tour",
    "vdso": "tour",
    "signalled": "tour",
    "in_handler": "handler",
}
# What may follow the functions that call out of the program.
TRAMPOLINE = r"[^;]*(sigreturn|sigtramp|vdso)[^;]*"
RESOLVER = r"(_dl_runtime_resolve|ld[^;]*\.so[^;]*)"
OUTSIDE = {
    "system_call": rf"getppid(@plt)?|stepped\+0x\w+|__glink_PLTresolve|{RESOLVER}(;.*)?",
    "vdso": r"clock_getres@plt|_*clock_getres(;[^;]*(clock_getres|vdso)[^;]*)*",
    "signalled": rf"kill@plt|kill(;{TRAMPOLINE}(;handler(;in_handler)?)?)?",
}
BUILDS = {
    "optimised": ["-O2"],
    "unoptimised": ["-O0"],
    "without_cfi": [
        "-DWITHOUT_CFI",
        "-g0",
        "-fno-asynchronous-unwind-tables",
        "-fno-unwind-tables",
    ],
}
# Each shape's seconds and depth.
SHAPES = {"recursion": "1 1000", "threads": "1 500", "fault": "1", "vdso": "1", "in_kernel": "3"}

recordings = {}


def once(guest, name, make):
    """Starting smolder under emulation costs seconds, so the tests share their recordings."""
    if (guest.name, name) not in recordings:
        recordings[guest.name, name] = make()
    return recordings[guest.name, name]


def signing(guest):
    return ["-mbranch-protection=standard"] if guest.cpu == "aarch64" else []


def function_frames(stack):
    return [frame for frame in stack if not frame.endswith("_[i]")]


@pytest.fixture
def steps(guest):
    """A sample at every instruction of each build of stepped.c."""

    def make():
        programs = [
            guest.workload("stepped.c", *flags, *signing(guest), "-Wl,-z,lazy", name=name)
            for name, flags in BUILDS.items()
        ]
        # Only the first goes through the loader, which takes most of the steps.
        script = f"{programs[0]} && LD_BIND_NOW=1 {programs[1]} && LD_BIND_NOW=1 {programs[2]}"
        return guest.record("sh", "-c", script, flags=["-e", "tracepoint:signal_generate"])

    return once(guest, "steps", make)


@pytest.fixture
def shapes(guest):
    def make():
        program = guest.workload("shapes.c", "-fno-inline", *signing(guest))
        script = " && ".join(f"{program} {name} {rest}" for name, rest in SHAPES.items())
        return guest.record("sh", "-c", script, flags=RATE).of_process("shapes")

    return once(guest, "shapes", make)


def assert_follows_the_tree(frames):
    """`frames` start at tour()."""
    for at, (caller, callee) in enumerate(itertools.pairwise(frames), 1):
        if caller in OUTSIDE:
            outside = ";".join(frames[at:])
            assert re.fullmatch(OUTSIDE[caller], re.sub(r"^\w+\+", "stepped+", outside)), frames
            assert all(a != b for a, b in itertools.pairwise(frames[at:])), frames
            return
        assert CALLERS.get(callee) == caller or caller == callee == "descend", frames


@pytest.mark.parametrize("build", BUILDS)
def test_chain_is_exact_at_every_instruction(steps, build):
    stacks = steps.of_process(build).user()
    # arm64's vDSO has no rules, so a step out of it loses the register that odd() needs.
    stacks -= stacks.truncated().containing("odd").containing("__kernel_clock_getres")
    assert not stacks.truncated(), stacks.truncated()
    for stack in stacks.containing("child"):
        frames = function_frames(stack)
        frames = frames[frames.index("child") - 1 :]
        assert frames[0] == "main", stack
        if {"tour", "handler", *CALLERS} & {*frames}:
            assert frames[2:4] in (["plain", "tour"], ["odd", "tour"]), stack
            assert_follows_the_tree(frames[3:])
    assert stacks.containing("main") == stacks
    for start in ["plain"] if build == "without_cfi" else ["plain", "odd"]:
        leaves = {function_frames(stack)[-1] for stack in stacks.containing(start, "tour")}
        assert leaves >= {*CALLERS, "handler", "getppid", "getppid@plt"}, stacks


@pytest.mark.parametrize("build", BUILDS)
def test_recursion_keeps_every_level(steps, build):
    """The four levels that call run the same instructions, so a lost or doubled frame shows."""
    stacks = steps.of_process(build)
    counts = [stacks.ending("tour", *["descend"] * depth).total() for depth in range(1, 7)]
    assert counts[0] == counts[1] == counts[2] == counts[3] > counts[4] > counts[5] == 0, counts


def test_lazy_binding_keeps_its_caller(steps):
    stacks = steps.of_process("optimised").containing("child")
    stacks = stacks.where(lambda s: re.search(RESOLVER, ";".join(s)))
    assert stacks.total() > 100, steps
    assert stacks.containing("plain", "tour", "system_call") == stacks


def test_recursion_a_thousand_deep(shapes):
    stacks = shapes.containing("recursion").containing("spin")
    assert stacks.total() >= FEW, shapes
    assert stacks.containing("main", "run", "recursion", *["descend"] * 1000, "spin") == stacks


def test_thread_is_whole(shapes):
    stacks = shapes.containing("thread_main")
    assert stacks, shapes
    assert not stacks.truncated(), stacks


def test_signal_at_a_functions_first_instruction(shapes):
    stacks = shapes.containing("last_handler").user()
    assert stacks.total() >= FEW, shapes
    for stack in stacks:
        assert re.search(f";run;fault;faults_at_once;{TRAMPOLINE};last_handler", ";".join(stack))


def test_vdso_keeps_its_callers(shapes):
    stacks = shapes.user().where(lambda stack: "__kernel_clock_gettime" in stack)
    assert stacks.containing("main", "run", "vdso").total() >= FEW, shapes
    # arm64's vDSO has no rules, and its code cannot be read from a process that has gone.
    del stacks["shapes", "[truncated]", "__kernel_clock_gettime"]
    assert not stacks.truncated(), stacks


def test_kernel_leaf_has_its_caller_once(shapes):
    stacks = shapes.where(lambda stack: "clear_user" in stack[-1]).containing("in_kernel")
    assert stacks.total() >= FEW, shapes
    for stack in stacks:
        assert stack[-3:-1] == ("vfs_read_[k]", "read_zero_[k]"), stack


def test_kernel_callers_are_neither_doubled_nor_lost(shapes):
    stacks = shapes.containing("in_kernel").containing("read_zero_[k]")
    assert stacks.total() >= FEW, shapes
    assert stacks.containing("ksys_read_[k]", "vfs_read_[k]", "read_zero_[k]") == stacks, stacks
    assert all(stack.count("read_zero_[k]") == 1 for stack in stacks), stacks


@pytest.mark.guests("aarch64-*")
def test_fibers_end_at_their_entry(guest):
    program = guest.workload("fibers/contexts.c")
    spinning = guest.record(program, "makecontext", 50000, 600, flags=RATE).ending("spin")
    assert spinning.containing("first_fiber", "spin"), spinning
    assert all(len(stack) == 4 and stack[1] != "[truncated]" for stack in spinning), spinning
