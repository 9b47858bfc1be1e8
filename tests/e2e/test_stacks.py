"""Stacks of awkward shapes are whole, and have every caller in its place."""

import re

import pytest

from harness import WORKLOADS, need_tool, record, record_samples, workload

MAIN = ("main", "run")
NO_CFI = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0", "-DWITHOUT_CFI")
BUILDS = {
    "plain": {"flags": ()},
    "static": {"flags": ("-static",)},
    "musl": {"flags": ("-static",), "compiler": "musl-gcc"},
    "debug-frame": {"flags": (*NO_CFI, "-g", "-gz")},
    "no-cfi": {"flags": NO_CFI},
    "no-cfi-frame-pointers": {"flags": (*NO_CFI, "-O0")},
}


def shapes(*flags, compiler=None):
    return workload(
        "shapes.c", "shapes_x86_64.S", "-fno-inline", "-Wl,-z,lazy", *flags, compiler=compiler
    )


def record_shape(name, *arguments, seconds=0.1, program=None, environment=()):
    """Records at a high rate, so that a short run reaches single instructions."""
    command = ["env", *environment] if environment else []
    command += [program or shapes(), name, seconds, *arguments]
    return record(*command, flags=["-F", "5000"]).of_process("shapes").user()


def assert_whole(stacks):
    assert stacks.total() > 30, stacks
    assert not stacks.truncated(), stacks.truncated()


def assert_reached_by(stacks, *chain):
    """The chain's last function was sampled, and only ever with these callers."""
    found = stacks.containing(chain[-1])
    assert found, stacks
    assert found == stacks.containing(*chain), found


@pytest.fixture(params=BUILDS)
def program(request):
    build = BUILDS[request.param]
    return shapes(*build["flags"], compiler=build.get("compiler"))


def test_leaves_prologues_and_epilogues_keep_their_caller(program):
    stacks = record_shape("tiny", program=program)
    assert_whole(stacks)
    assert_reached_by(stacks, *MAIN, "tiny", "tiny_caller")
    assert_reached_by(stacks, *MAIN, "tiny", "tiny_caller", "tiny_leaf")


def test_large_variable_and_realigned_frames(program):
    stacks = record_shape("frames", program=program)
    assert_whole(stacks)
    assert_reached_by(stacks, "aligned_frame", "variable_frame", "large_frame", "spin")
    assert stacks.containing("spin") == stacks.containing("spin").containing(*MAIN, "frames")


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("environment", [(), ("LD_BIND_NOT=1",)], ids=["bound", "lazy"])
def test_plt_and_lazy_binding(linker, environment):
    need_tool(f"ld.{linker}", linker if linker != "bfd" else "binutils")
    stacks = record_shape("plt", program=shapes(f"-fuse-ld={linker}"), environment=environment)
    assert_whole(stacks)
    below = stacks.containing("plt").where(lambda stack: stack[-1] != "plt")
    assert below == below.containing(*MAIN, "plt")
    assert below.total() > stacks.total() / 10
    assert not stacks.where(lambda stack: stack[-2] == "run" and "strlen" in stack[-1])
    if environment:
        assert max(len(stack) - stack.index("plt") for stack in below) > 3


def test_vdso():
    stacks = record_shape("vdso")
    assert_whole(stacks)
    inside = stacks.where(lambda stack: "vdso" in stack[:-2])
    assert inside.total() > stacks.total() / 3, stacks
    assert all("clock_gettime" in stack[stack.index("vdso") + 1] for stack in inside)


def test_assembly_without_cfi():
    stacks = record_shape("assembly")
    assert_whole(stacks)
    assert_reached_by(stacks, *MAIN, "assembly", "asm_outer", "asm_leaf")
    assert_reached_by(stacks, *MAIN, "assembly", "asm_outer", "spin")


def test_gmp_assembly():
    program = workload("bignum.c", "-l:libgmp.so.10")
    stacks = record(program, flags=["-F", "5000"]).user()
    assert_whole(stacks)
    assert_reached_by(stacks, "main", "multiply", "__gmpn_mul", "__gmpn_mul_basecase")


def test_recursion_to_a_thousand_frames():
    stacks = record_shape("recursion", 1000)
    assert_whole(stacks)
    assert_reached_by(stacks, *MAIN, "recursion", *["descend"] * 1000, "spin")


def test_recursion_beyond_the_limit_keeps_the_leaf_end():
    deepest = record_shape("recursion", 3000).containing("spin")
    assert deepest
    assert set(deepest) == {("shapes", "[truncated]", *["descend"] * 1023, "spin")}


@pytest.mark.parametrize("program", ["plain", "musl"], indirect=True)
def test_nested_signal_handlers_on_two_stacks(program):
    stacks = record_shape("signals", program=program)
    assert_whole(stacks)
    inside = stacks.containing("spin")
    assert inside.total() > stacks.total() / 3
    for stack in inside:
        assert re.search(
            ";main;run;signals;.*raise;.+;outer_handler;.*raise;.+;inner_handler;spin$",
            ";".join(stack),
        ), stack


def test_signal_at_a_functions_first_instruction():
    stacks = record_shape("fault")
    assert_whole(stacks)
    assert_reached_by(stacks, "last_handler", "spin")
    for stack in stacks.containing("spin"):
        assert stack[-7:-3] == (*MAIN, "fault", "faults_at_once")


@pytest.mark.parametrize("program", ["plain", "musl"], indirect=True)
def test_vfork(program):
    stacks = record_shape("vforks", seconds=0.2, program=program)
    assert_whole(stacks)
    inside = stacks.where(lambda stack: stack[-1].strip("_") in ("vfork", "libc_vfork"))
    assert inside, stacks
    assert all(stack[-4:-1] == (*MAIN, "vforks") for stack in inside), inside


@pytest.mark.parametrize("program", ["plain", "musl"], indirect=True)
def test_both_sides_of_a_threads_creation(program):
    stacks = record_shape("threads", 100, seconds=1, program=program)
    assert_whole(stacks)
    in_clone = stacks.where(lambda stack: "clone" in stack[-1])
    parents = in_clone.where(lambda stack: len(stack) > 2)
    assert parents, stacks
    assert parents == parents.containing(*MAIN, "threads")
    assert stacks.containing("thread_main", "spin")
    assert not stacks.containing("thread_main").containing("main")


def test_call_as_the_last_instruction_has_its_own_line():
    lines = (WORKLOADS / "shapes.c").read_text().split("\n")
    line = next(i for i, text in enumerate(lines, 1) if "the last instruction" in text)
    stacks = record_shape("last_call")
    assert_whole(stacks)
    assert_reached_by(stacks, *MAIN, "last_call", "never_returns", "spin")
    frames = [
        frame
        for sample in record_samples(shapes(), "last_call", 0.05)
        for frame in sample["stack"]
        if frame["name"] == "last_call"
    ]
    assert {frame["line"] for frame in frames} == {line}


def test_kernel_frames_lie_on_the_user_stack():
    stacks = record(shapes(), "in_kernel", 0.2)
    reading = stacks.containing("vfs_read_[k]").containing("in_kernel")
    assert reading.total() > stacks.total() / 2, stacks
    for stack in reading:
        kernel = [frame.endswith("_[k]") for frame in stack]
        assert kernel == sorted(kernel)
        # From glibc 2.41, read() makes its system call through a helper.
        assert "read" in [name for name in stack[: kernel.index(True)] if "syscall" not in name][-1]
    assert reading == reading.containing(*MAIN, "in_kernel")


def test_no_sample_is_lost_among_65000_distinct_stacks():
    program, rate, seconds = shapes(), 20000, 5
    stacks = record(program, "distinct", seconds, flags=["-F", rate])
    assert len(stacks) >= 65000
    assert re.search(rf"{stacks.total()} samples in .*, 0 lost", stacks.log)
    # At this rate the kernel's timer skips ticks, which the next sample's weight makes up for.
    share, used = re.search(r"sampled ([\d.]+)% of ([\d.]+) s", stacks.log).groups()
    assert float(share) / 100 * float(used) == pytest.approx(seconds, rel=0.05), stacks.log
    assert_whole(stacks.user())


def test_samples_with_no_user_stack_are_counted():
    """Much of this is spent inside exec and exit."""
    script = "i=0; while [ $i -lt 300 ]; do /bin/true; i=$((i + 1)); done; times >&2"
    stacks = record("sh", "-c", script, flags=["-F", "5000"])
    times = re.findall(r"(\d+)m([\d.]+)s", stacks.log)
    used = sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)
    assert stacks.total() > stacks.user().total()
    assert stacks.total() / 5000 == pytest.approx(used, rel=0.25, abs=0.04)
