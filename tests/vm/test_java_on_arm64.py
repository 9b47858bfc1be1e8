"""Debian's JVMs on arm64, with no flag for the profiler's sake."""

import contextlib
import re

import pytest
from recording import FEW, RATE, STARTED

from harness import WORKLOADS, debian, wait_for
from harness.jdks import SHAPE_FLAGS, classes, jni_library
from harness.scripts import Script
from harness.stacks import parse_jsonl

pytestmark = pytest.mark.guests("aarch64-*")

VERSIONS = ["17", *(pytest.param(v, marks=pytest.mark.runtimes) for v in ("11", "21", "25", "28"))]
KINDS = ["dispatch", "adapters", "garbage", "jni"]
SPLIT = Script(
    "java",
    WORKLOADS / "java/Split.java",
    (
        "java.lang.Thread.run",
        *(f"demo.Split.{name}" for name in ("lambda$main$0", "spin", "round")),
    ),
    [(f"demo.Split.{name}", "demo.Split.burn") for name in ("half", "third", "fifth")],
)

recordings = {}


def home_of(version, cpu):
    if version != "17":
        return debian.unstable_jre(version, cpu)
    root = debian.unpacked("openjdk-17-jre-headless", cpu=cpu)
    return root / "usr/lib/jvm/java-17-openjdk-arm64"


def wait_for_text(job, stream, text):
    wait_for(lambda: job.ended() or text in job.read(stream), text, timeout=300)
    assert not job.ended(), job.read("stderr")


def record_all(guest, version):
    """Two JVMs in turn, in one recording, as smolder takes seconds to start and to read one."""
    java = [home_of(version, guest.cpu) / "bin/java", "-cp", classes()]
    # Without -Xbatch, the emulated compilers would finish after the work.
    compiling = ["-Xbatch", *SHAPE_FLAGS, f"-Dlibrary={jni_library(guest.workload)}"]
    plans = {
        "interpreted": (["-Xint"], ["demo.Split 2 1000"]),
        "compiled": (compiling, ["demo.Split 4 4000", f"demo.Shapes 1.5 {','.join(KINDS)}"]),
    }
    with contextlib.ExitStack() as stack:
        jvms = {
            mode: stack.enter_context(
                guest.start([*java, *flags, "demo.Held", f"/tmp/{mode}-{version}", *programs])
            )
            for mode, (flags, programs) in plans.items()
        }
        for jvm in jvms.values():
            wait_for_text(jvm, "stdout", "held")
        pids = {mode: jvm.pid for mode, jvm in jvms.items()}
        flags = [*RATE, "-p", ",".join(map(str, pids.values())), "-o", "-", "--format", "jsonl"]
        recorder = stack.enter_context(guest.start([guest.smolder, "record", *flags]))
        wait_for_text(recorder, "stderr", STARTED)
        for mode, jvm in jvms.items():
            guest.run(["touch", f"/tmp/{mode}-{version}"])
            wait_for_text(jvm, "stdout", "done")
        samples = parse_jsonl(recorder.stop("INT").stdout)
    return {mode: [each for each in samples if each["pid"] == pid] for mode, pid in pids.items()}


@pytest.fixture(params=VERSIONS)
def runs(guest, request):
    if (guest.name, request.param) not in recordings:
        recordings[guest.name, request.param] = record_all(guest, request.param)
    return recordings[guest.name, request.param]


def on_thread(samples, name):
    return [each for each in samples if each["thread"] == name]


def own(*names):
    return [f"demo.Shapes.{name}" for name in names]


@pytest.mark.parametrize("mode", ["interpreted", "compiled"])
def test_a_known_call_tree_has_its_shares_and_lines(runs, mode):
    samples = SPLIT.busy(on_thread(runs[mode], "work"), "demo.Split.burn")
    # From JDK 21 on, Thread.run calls this.
    for each in samples:
        each["stack"] = [f for f in each["stack"] if f["name"] != "java.lang.Thread.runWith"]
    SPLIT.assert_split(samples)
    frames = SPLIT.frames(s for s in samples if SPLIT.chain(s)[-2:] == SPLIT.split_leaves[0])
    for name in ("round", "half"):
        lines = {frame["line"] for frame in frames if frame["name"] == f"demo.Split.{name}"}
        assert lines == {SPLIT.line_of(f"in {name}")}
    for flag in ("compiled", "inlined"):
        assert any(frame.get(flag) for frame in frames) == (mode == "compiled")


@pytest.mark.parametrize("kind", KINDS)
def test_stacks_are_whole_through(runs, kind):
    stacks = SPLIT.chains(SPLIT.busy(on_thread(runs["compiled"], kind), *own(kind)))
    whole = stacks.where(lambda stack: stack[1:2] == ("java.lang.Thread.run",))
    whole = whole.where(lambda stack: "[unknown java]" not in stack).containing(*own("repeat"))
    assert whole.total() >= max(FEW, 0.98 * stacks.total()), stacks


def test_prologues_and_dispatch_stubs_keep_their_caller(runs):
    stacks = SPLIT.chains(on_thread(runs["compiled"], "dispatch"), "vtable chunks")
    leaf = r"demo.Shapes\$[ABC].(take|more)|vtable chunks"
    callees = stacks.where(lambda stack: re.fullmatch(leaf, stack[-1]))
    callees = callees.containing(*own("repeat", "dispatch"))
    assert callees.total() >= FEW, stacks
    assert {stack[-2] for stack in callees} == {*own("dispatch")}, callees


def test_no_frame_is_skipped_between_compiled_and_interpreted_code(runs):
    stacks = SPLIT.chains(on_thread(runs["compiled"], "adapters")).containing(*own("pong"))
    stacks -= stacks.truncated()
    assert stacks.total() >= FEW
    for stack in stacks:
        calls = [name for name in stack if name in own("adapters", "ping", "pong")]
        assert calls == own("adapters", *["ping", "pong"] * 4)[: len(calls)], stack


def test_jni_in_both_directions(runs):
    natives = ["Java_demo_Shapes_down", "native_burn", "jni_CallStaticVoidMethod"]
    stacks = SPLIT.chains(on_thread(runs["compiled"], "jni"), *natives)
    down = [*own("repeat", "jni", "down"), natives[0]]
    for chain in (["native_burn"], ["jni_CallStaticVoidMethod", *own("up", "burn")]):
        found = stacks.ending(chain[-1])
        assert found.total() >= FEW / 2, stacks
        assert found.ending(*down, *chain) == found, found
