"""Java frames from JVMs that were started with no flag for the profiler's sake."""

import itertools
import json
import re
import shlex
import signal
import time
from collections import Counter, defaultdict
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import (
    SMOLDER,
    WORKLOADS,
    Stacks,
    assert_share,
    need_bpf,
    need_tool,
    parse_jsonl,
    record,
    record_samples,
    run,
    smolder,
    tools,
)
from harness.agent import start_agent  # noqa: F401
from harness.jdks import NEWEST, SHAPE_FLAGS, VERSIONS, classes, jdk, jni_library
from harness.recorder import recorder

SHARES = {"half": 0.5, "third": 0.3, "fifth": 0.2}
KINDS = "dispatch,adapters,handles,intrinsics,garbage,exceptions,deoptimized,jni,deep"
FAST = ["-F", "1999"]


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    return request.param


def java(version, *arguments):
    return [jdk(version) / "bin/java", "-cp", classes(), *arguments]


def stacks_of(samples, thread):
    """The user stacks of the threads whose names start with `thread`, by bare names."""
    return Stacks(
        Counter(
            (thread, *(frame["name"] for frame in sample["stack"] if frame["kind"] != "kernel"))
            for sample in samples
            if sample["thread"].startswith(thread)
        )
    ).user()


def own(*names):
    return [f"demo.Shapes.{name}" for name in names]


def assert_most(part, whole, share):
    assert whole.total() >= 100
    assert part.total() >= share * whole.total(), Stacks(whole - part)


def assert_split(samples):
    stacks = stacks_of(samples, "work")
    root = ["java.lang.Thread.run"]
    whole = stacks.where(lambda stack: stack[1] != "[truncated]").containing(*root)
    outer = [f"demo.Split.{name}" for name in ("lambda$main$0", "spin", "round")]
    expected = Stacks()
    for name, share in SHARES.items():
        chain = whole.ending(*outer, f"demo.Split.{name}", "demo.Split.burn")
        assert_share(chain, stacks, share, slack=0.02)
        expected.update(chain)
    assert_most(expected, stacks, 0.98)


def line_of(marker, program="Split"):
    lines = (WORKLOADS / f"java/{program}.java").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {marker}"))


def assert_lines(samples, is_compiled):
    places = Counter(
        (frame["name"], frame["file"], frame["line"], frame["kind"], frame.get("compiled", False))
        for sample in samples
        for frame in sample["stack"]
        if any(other["name"] == "demo.Split.half" for other in sample["stack"])
    )
    for name in ("round", "half", "burn"):
        found = Counter({key: n for key, n in places.items() if key[0] == f"demo.Split.{name}"})
        expected = (f"demo.Split.{name}", "Split.java", line_of(f"in {name}"), "java", is_compiled)
        assert found.most_common(1)[0][0] == expected


def test_a_known_call_tree_has_its_shares_and_lines(version):
    samples = record_samples(*java(version, "demo.Split", "1", "4000"), flags=FAST)
    assert_split(samples)
    assert_lines(samples, is_compiled=True)
    assert any(
        frame["kind"] == "java" and frame.get("inlined")
        for sample in samples
        for frame in sample["stack"]
    )


@pytest.mark.parametrize(
    "flags",
    [
        "-Xint",
        "-XX:TieredStopAtLevel=1",
        "-XX:+PreserveFramePointer -XX:-Inline",
        "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:-TieredCompilation",
    ],
)
def test_every_way_of_running_gives_the_same_tree(flags):
    command = java("debian", *flags.split(), "demo.Split", "0.5", "4000")
    samples = record_samples(*command, flags=FAST)
    assert_split(samples)
    if flags == "-Xint":
        assert_lines(samples, is_compiled=False)


def record_running(process):
    process.wait_for_output("started")
    samples = []
    while sum(sample["thread"] == "work" for sample in samples) < 600:
        samples += record_samples(flags=[*FAST, "-d", "1s", "-p", process.pid])
    return samples


def test_a_jvm_that_is_already_running(version, spawn):
    assert_split(record_running(spawn(java(version, "demo.Split", "600", "4000"))))


def test_a_jvm_in_a_container(version, tmp_path):
    """It has its own pids, and its JDK is at a path where the host has nothing."""
    mount = shlex.join(["mount", "--bind", str(jdk(version).parents[1]), str(tmp_path)])
    home = tmp_path / jdk(version).relative_to(jdk(version).parents[1])
    command = [home / "bin/java", "-cp", classes(), "demo.Split", "0.5", "4000"]
    script = f"{mount} && exec {shlex.join(map(str, command))}"
    unshare = [need_tool("unshare", "util-linux"), "--pid", "--fork", "--mount-proc"]
    assert_split(record_samples(*unshare, "sh", "-c", script, flags=FAST))


@pytest.fixture(scope="module")
def shapes(version):
    flags = [*SHAPE_FLAGS, f"-Dlibrary={jni_library()}"]
    return record_samples(*java(version, *flags, "demo.Shapes", "0.25", KINDS), flags=FAST)


@pytest.mark.parametrize("kind", KINDS.split(","))
def test_stacks_are_whole_through(shapes, kind):
    stacks = stacks_of(shapes, kind)
    whole = stacks.where(lambda stack: stack[1] != "[truncated]" and "[unknown java]" not in stack)
    assert_most(whole.containing(*own("repeat")), stacks, 0.97)
    assert_most(whole.containing(*own("repeat", kind)), stacks, 0.8)


def test_prologues_and_dispatch_stubs_keep_their_caller(shapes):
    stacks = stacks_of(shapes, "dispatch")
    callees = stacks.where(
        lambda stack: re.fullmatch(r"demo.Shapes\$[ABC].(take|more)|vtable chunks", stack[-1])
    )
    assert_most(callees, stacks, 0.2)
    assert_most(callees.where(lambda stack: stack[-2] == "demo.Shapes.dispatch"), callees, 0.99)


def test_no_frame_is_skipped_between_compiled_and_interpreted_code(shapes):
    stacks = stacks_of(shapes, "adapters").containing(*own("adapters", "ping"))

    def alternates(stack):
        calls = [name for name in stack if name in own("ping", "pong")]
        return calls == (own("ping", "pong") * 4)[: len(calls)]

    assert_most(stacks.where(alternates), stacks, 0.995)


def test_the_machinery_of_lambdas_and_method_handles_is_left_out(shapes):
    stacks = stacks_of(shapes, "handles").ending(*own("burn"))
    chain = own("handles", "lambda$handles$0", "handled", "burn")
    assert_most(stacks.ending(*chain), stacks, 0.99)


def test_plumbing_is_shown_on_request():
    stacks = record(*java("debian", "demo.Shapes", "0.2", "handles"), flags=["--show-plumbing"])
    names = {re.sub(r"_\[.\]$", "", name) for stack in stacks for name in stack}
    assert {"call_stub", "JavaCalls::call_helper", "demo.Shapes$$Lambda.applyAsLong"} <= names
    assert any(name.startswith("java.lang.invoke.LambdaForm$MH.") for name in names)


def test_an_intrinsic_has_its_own_name_and_the_right_caller(shapes):
    copies = stacks_of(shapes, "intrinsics").where(lambda stack: "_arraycopy" in stack[-1])
    direct = copies.where(lambda stack: stack[-2] == "demo.Shapes.intrinsics")
    assert direct.total() >= max(10, 0.8 * copies.total()), copies


def test_a_deoptimized_frame_keeps_its_inlined_methods(shapes):
    stacks = stacks_of(shapes, "deoptimized").containing(*own("invalidate"))
    chain = [*own("deoptimized", "optimistic", "inlined"), "demo.Shapes$Only.act"]
    assert_most(stacks.containing(*chain, *own("invalidate")), stacks, 0.99)


def test_jni_in_both_directions(shapes):
    stacks = stacks_of(shapes, "jni")
    native = [*own("jni", "down"), "Java_demo_Shapes_down"]
    assert_most(stacks.ending(*native, "native_burn"), stacks, 0.25)
    assert_most(
        stacks.ending(*native, "jni_CallStaticVoidMethod", *own("up", "burn")), stacks, 0.25
    )


def test_every_frame_of_a_deep_recursion_is_there(shapes):
    stacks = stacks_of(shapes, "deep").ending(*own("burn"))
    assert_most(stacks.where(lambda stack: stack.count("demo.Shapes.deep") == 601), stacks, 0.99)


def test_the_vms_own_threads_are_whole(shapes):
    stacks = stacks_of(shapes, "C2 Compiler")
    assert stacks.containing("C2Compiler::compile_method")
    assert stacks.whole_share() >= 0.98


@pytest.fixture
def record_held(spawn, tmp_path):
    """Only the kernel can read frozen frames, so these start once it knows the JVM."""

    def samples(command, program):
        jvm = spawn([*command, "demo.Held", tmp_path / "go", program])
        jvm.wait_for_output("held")
        with recorder(spawn, tmp_path / "p.jsonl", *FAST, "-p", jvm.pid):
            (tmp_path / "go").touch()
            jvm.wait_for_output("done")
        return parse_jsonl((tmp_path / "p.jsonl").read_text())

    return samples


def test_a_resumed_virtual_thread_has_its_frames_in_the_heap_too(version, record_held):
    if version == "debian" or int(version.split(".")[0]) < 20:
        pytest.skip("this version has no virtual threads")
    samples = record_held(java(version, "--enable-preview"), "demo.Shapes 0.4 yielding")
    stacks = stacks_of(samples, "ForkJoinPool").ending(*own("burn"))
    entry = [f"jdk.internal.vm.Continuation.{name}" for name in ("run", "enter")]
    whole = stacks.where(lambda stack: stack[1] != "[truncated]").containing(*entry)
    chain = own("lambda$virtual$1", *["nested"] * 6, "mounted", "burn")
    assert_most(whole.ending(*chain), stacks, 0.95)


@pytest.mark.extra
@pytest.mark.parametrize("collector", ["Z", "Shenandoah", "Parallel"])
def test_other_collectors_barriers_and_references(collector, record_held):
    flags = [f"-XX:+Use{collector}GC", "-Xmx128m"]
    samples = record_held(java(NEWEST, *flags), "demo.Shapes 0.3 garbage,yielding")
    stacks = stacks_of(samples, "garbage")
    whole = stacks.where(lambda stack: stack[1] != "[truncated]")
    assert_most(whole.containing(*own("repeat")), stacks, 0.97)

    stacks = stacks_of(samples, "ForkJoinPool").ending(*own("burn"))
    followed = stacks.where(lambda stack: stack[1] != "[truncated]")
    followed = followed.containing(*own("lambda$virtual$1"))
    assert_most(followed, stacks, 0.9)
    # The others have their gap marked.
    assert not Stacks(stacks - followed - stacks.truncated())


@pytest.mark.runtimes
def test_methods_that_are_moved_to_the_hot_code_heap():
    settings = ["StartupDelaySeconds=0", "SampleSeconds=1", "IntervalSeconds=0", "StablePercent=-1"]
    flags = ["-XX:+UnlockExperimentalVMOptions", "-XX:+HotCodeHeap", "-XX:+NMethodRelocation"]
    flags += [f"-XX:HotCode{setting}" for setting in settings]
    assert_split(record_samples(*java("27", *flags, "demo.Split", "3", "4000"), flags=FAST))


def twins(samples):
    """How often each function called burn(), by its name and first line."""
    return Counter(
        (caller["name"].removeprefix("demo.Twins."), caller.get("start_line"))
        for sample in samples
        for caller, callee in itertools.pairwise(sample["stack"])
        if callee["name"] == "demo.Twins.burn"
    )


def test_overloads_and_lambdas_stay_apart(version):
    found = twins(record_samples(*java(version, "demo.Twins"), flags=FAST))
    assert set(found) == {
        ("apart", line_of("of an int", "Twins")),
        ("apart", line_of("of a long", "Twins")),
        ("together(int[][])", line_of("on one line", "Twins")),
        ("together(java.lang.String,boolean)", line_of("on one line", "Twins")),
        ("lambda$main$0", line_of("two lambdas", "Twins")),
        ("lambda$main$1", line_of("two lambdas", "Twins")),
    }
    for count in found.values():
        assert_share(count, found.total(), 1 / 6, slack=0.03)


@pytest.mark.runtimes
def test_overloads_without_line_tables_stay_apart(tmp_path):
    sources = [WORKLOADS / f"java/{name}.java" for name in ("Twins", "Work")]
    run([jdk() / "bin/javac", "-g:none", "-d", tmp_path, *sources])
    found = twins(record_samples(jdk() / "bin/java", "-cp", tmp_path, "demo.Twins"))
    assert {("apart(int)", None), ("apart(long)", None), ("lambda$main$0", None)} <= set(found)


def assert_thread_names(version, *flags):
    samples = record_samples(*java(version, *flags, "demo.Threads"), flags=FAST)
    expected = {
        "first": "http-nio-8080-exec-1",
        "second": "http-nio-8080-exec-2",
        "latin": "größe-of-over-fifteen-bytes",
        "wide": "大小-\U00010400-of-over-fifteen-bytes",
        "before": "a-worker-on-request-1",
        "after": "another-request-of-that-worker",
        "itself": "main",
    }
    for method, name in expected.items():
        found = Counter(
            sample["thread"]
            for sample in samples
            if any(frame["name"] == f"demo.Threads.{method}" for frame in sample["stack"])
        )
        assert found[name] >= max(20, 0.95 * found.total()), found


def test_threads_have_their_names_in_full(version):
    assert_thread_names(version)


@pytest.mark.extra
@pytest.mark.parametrize(
    "flags",
    [
        "-XX:+UseZGC",
        "-XX:+UseCompactObjectHeaders",
        "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers",
    ],
)
def test_so_they_have_with_other_layouts_of_objects(flags):
    assert_thread_names(NEWEST, *flags.split())


def test_names_beyond_ascii():
    stacks = record(*java("debian", "-Xint", "demo.Names"))
    assert stacks.containing("demo.Names.main", "demo.Names.größe\U00010400")


def churn(version, *flags, rounds=40):
    small = ["-XX:+UseSerialGC", "-Xmx16m", "-XX:ReservedCodeCacheSize=4m"]
    return java(version, *small, *flags, "demo.Churn", str(rounds))


def guests_seen(samples):
    """Pairs of a thread's number and one in a frame's name."""
    return Counter(
        (sample["thread"], number)
        for sample in samples
        for frame in sample["stack"]
        if sample["thread"].isdigit() and frame["name"].startswith("demo.Churn$Guest")
        for number in re.findall(r"\d+", frame["name"])
    )


def assert_guests_keep_their_numbers(samples):
    seen = guests_seen(samples)
    assert len(seen) >= 30
    assert not [pair for pair in seen if pair[0] != pair[1]]


@pytest.mark.parametrize("flags", ["-Xint -Dsteps=3000", "-Xbatch -Dsteps=15000"])
def test_names_stay_right_when_classes_are_unloaded_and_code_is_reused(version, flags):
    assert_guests_keep_their_numbers(record_samples(*churn(version, *flags.split()), flags=FAST))


@pytest.mark.parametrize("flags", ["-Xint -Dsteps=10000", "-Xbatch -Dsteps=100000"])
def test_so_they_do_when_userspace_steps_them_many_classes_later(
    version, flags, spawn, cgroup, tmp_path
):
    need_bpf()
    output = tmp_path / "late.jsonl"
    recorder = spawn([SMOLDER, "record", "--cgroup", cgroup, "-F", 199, "-o", output])
    recorder.wait_for_output("recording")
    # The kernel then knows nothing of the JVM, and sends a copy of each stack.
    recorder.send_signal(signal.SIGSTOP)
    jvm = spawn(churn(version, *flags.split(), "-Dstay=true", rounds=12), cgroup=cgroup, stdin=PIPE)
    jvm.wait_for_output("done")
    recorder.send_signal(signal.SIGCONT)
    assert recorder.stop() == 0
    samples = parse_jsonl(output.read_text())
    assert len({sample["thread"] for sample in samples if sample["thread"].isdigit()}) >= 6
    assert not [pair for pair in guests_seen(samples) if pair[0] != pair[1]]


def test_so_they_do_when_their_code_is_freed_before_it_is_read(version, spawn, cgroup, tmp_path):
    need_bpf()
    output = tmp_path / "late.jsonl"
    recorder = spawn([SMOLDER, "record", "--cgroup", cgroup, *FAST, "-o", output])
    recorder.wait_for_output("recording")
    jvm = spawn(churn(version, "-Xbatch", "-Dsteps=15000"), cgroup=cgroup)
    while jvm.poll() is None:
        for change, seconds in (signal.SIGSTOP, 0.03), (signal.SIGCONT, 0.01):
            recorder.send_signal(change)
            time.sleep(seconds)
    assert recorder.stop() == 0
    samples = parse_jsonl(output.read_text())
    assert len({sample["thread"] for sample in samples if sample["thread"].isdigit()}) >= 20
    assert not [pair for pair in guests_seen(samples) if pair[0] != pair[1]]


@pytest.mark.runtimes
def test_a_thread_that_has_ended_never_gets_the_next_ones_name(version):
    names = defaultdict(set)
    for sample in record_samples(*churn(version, "-Xint", "-Dsteps=6000"), flags=FAST):
        if sample["thread"].isdigit():
            names[sample["tid"]].add(sample["thread"])
    assert len(names) >= 30
    assert {len(each) for each in names.values()} == {1}


def test_so_they_do_in_an_agent_that_no_longer_hurries_to_read_them(start_agent, spawn, cgroup):
    agent = start_agent(*FAST)
    assert spawn(churn("debian", "-Xint", "-Dsteps=3000", "-Dcalm=12"), cgroup=cgroup).wait() == 0
    assert agent.stop() == 0
    lines = smolder("query", "--data-dir", agent.data_dir, "-o", "-", "--format", "jsonl").stdout
    assert_guests_keep_their_numbers(map(json.loads, lines.splitlines()))


def test_a_perf_map_adds_no_second_name():
    samples = record_samples(
        *java(
            "debian",
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:+DumpPerfMapAtExit",
            "demo.Split",
            "0.5",
            "4000",
        ),
        flags=FAST,
    )
    Path(f"/tmp/perf-{samples[0]['pid']}.map").unlink()
    assert_split(samples)


@pytest.mark.runtimes
def test_java_8_gives_native_stacks_and_one_message():
    home = tools.conda("openjdk=8.0.472")
    stacks = record(home / "bin/java", "-Xcomp", "-version")
    assert stacks.log.count("older than Java 11") == 1
    assert stacks.containing("JavaMain")
