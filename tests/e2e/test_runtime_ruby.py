"""Ruby's frames, with no flag: each shape of workloads/ruby/shapes.rb, in each version."""

import re

import pytest

from harness import (
    debian,
    need_tool,
    parse_folded,
    record,
    record_samples,
    run,
    tools,
    wait_for,
    workload,
)
from harness.recorder import recorder
from harness.rubies import COLLECTOR, SHAPES

OTHERS = ["debian-13", "3.1.2", "3.2.2", "3.3.6", "3.4.8", "4.0.6"]
JITS = ["3.3.6 --yjit", "3.4.8 --yjit", "3.4.8 --yjit-perf=fp"]
JITS += ["4.0.6 --yjit", "4.0.6 --zjit"]


def builds(*names):
    return [pytest.param(name, marks=pytest.mark.runtimes) for name in names]


def interpreter(build):
    """Both of Debian's are stripped, and that of Debian 13 exports none of its variables."""
    version, *options = build.split()
    if version == "debian":
        command = [need_tool("ruby")]
        if "--yjit" in options and "+YJIT" not in run([*command, "--yjit", "-v"]).stdout:
            pytest.skip("this Ruby was built without YJIT")
    elif version == "debian-13":
        root, loader = debian.newer("trixie", "ruby3.3")
        libraries = [root / "usr/lib/ruby/3.3.0", root / "usr/lib/x86_64-linux-gnu/ruby/3.3.0"]
        command = [*loader, root / "usr/bin/ruby3.3", *(f"-I{path}" for path in libraries)]
    else:
        command = [tools.conda(f"ruby={version}") / "bin/ruby"]
    return [*command, "--disable-gems", *options]


@pytest.fixture(params=["debian", *builds(*OTHERS)])
def ruby(request):
    return interpreter(request.param)


@pytest.mark.parametrize(
    "build",
    [
        "debian",
        "debian --yjit",
        pytest.param("4.0.6 --yjit", marks=pytest.mark.extra),
        *builds(*OTHERS, *(name for name in JITS if name != "4.0.6 --yjit")),
    ],
)
def test_a_known_split_has_right_shares_and_whole_chains(build):
    samples = SHAPES.sample(interpreter(build), "split", 0.5)
    # The short cycles, before the first with the timer, have another caller.
    samples = SHAPES.busy(samples, "Object#repeat")
    SHAPES.assert_split(samples)
    rooted = [each for each in samples if "ruby_run_node" in (f["name"] for f in each["stack"])]
    assert len(rooted) >= 0.98 * len(samples)
    compiled = SHAPES.chains(samples, "[jit code]").containing("[jit code]")
    assert bool(compiled.total()) == ("jit" in build), compiled


def test_a_jit_that_keeps_compiling_is_walked_in_the_kernel(spawn):
    process = spawn([*interpreter("debian --yjit"), SHAPES.path, "compiling", 600])
    process.wait_for_output("ready")
    seconds = iter([0.5, 2, 8])

    def is_mostly_walked():
        """The first samples page the rules in, which takes longer on a busy machine."""
        stacks = record(flags=["-p", process.pid, "-F", "999", "-d", f"{next(seconds)}s"])
        return float(re.search(r"([\d.]+)% walked in the kernel", stacks.log)[1]) >= 70

    wait_for(is_mostly_walked)


def test_frames_have_their_files_and_lines(ruby):
    samples = SHAPES.sample(ruby, "long", 0.2)
    spinning = [each for each in samples if SHAPES.chain(each)[-1:] == ("Work.spin",)]
    frames = SHAPES.frames(spinning)
    places = {(f["file"], f["start_line"], f["line"]) for f in frames if "long_body" in f["name"]}
    assert places == {("long.rb", 1, 402)}
    spins = [frame for frame in frames if frame["name"] == "Work.spin"]
    assert {(frame["file"], frame["start_line"]) for frame in spins} == {
        (str(SHAPES.path), SHAPES.line_of("spin starts"))
    }
    looping = [frame for frame in spins if frame["line"] == SHAPES.line_of("spin loops")]
    assert len(looping) >= max(50, 0.98 * len(spins))


def test_late_attach_in_a_container(ruby, spawn, tmp_path):
    SHAPES.assert_split(SHAPES.sample_in_container(spawn, tmp_path, ruby, "split", 100))


def test_ruby_and_c_interleave(ruby):
    root = ("<main>", "Object#sorting", "Object#repeat", "block in Object#sorting")
    calls = ("Array#sort", "rb_ary_sort_bang", "block (2 levels) in Object#sorting")
    samples = SHAPES.sample(ruby, "sorting", 0.3)
    SHAPES.assert_chain(
        samples, *root, *calls, "Object#compare", "Work.spin", natives=["rb_ary_sort_bang"]
    )


def test_threads_and_fibers_have_their_own_frames(ruby):
    samples = SHAPES.sample(ruby, "threads", 0.2)
    for method in ("Object#in_thread", "Object#in_fiber"):
        tid = next(each["tid"] for each in samples if method in SHAPES.chain(each))
        own = [each for each in samples if each["tid"] == tid]
        calls = (method, "Object#repeat", f"block in {method}", "Work.spin")
        SHAPES.assert_chain(own, "block in Object#threads", *calls)


def test_an_enumerator_s_fiber_starts_in_c(ruby):
    root = ("Enumerator#each", "Enumerator::Generator#each", "block in Object#enumerator")
    calls = ("Object#in_fiber", "Object#repeat", "block in Object#in_fiber", "Work.spin")
    SHAPES.assert_chain(SHAPES.sample(ruby, "enumerator", 0.2), *root, *calls)


def test_the_collector_is_a_frame_of_the_thread_that_runs_it(ruby):
    stacks = SHAPES.chains(SHAPES.sample(ruby, "garbage", 0.25))
    collecting, deflating = stacks.containing("GC.start"), stacks.containing("Zlib.deflate")
    assert collecting.ending("GC.start", COLLECTOR).total() >= max(50, 0.95 * collecting.total())
    assert deflating.total() >= 50, stacks
    assert deflating.containing(COLLECTOR).total() <= 0.1 * deflating.total(), stacks


def test_freed_code_never_lends_its_name(ruby):
    samples = SHAPES.sample(ruby, "churn", 0.5)
    spinning = [each for each in samples if SHAPES.chain(each)[-1:] == ("Work.spin",)]
    callers = [SHAPES.frames([each])[-2] for each in sorted(spinning, key=lambda s: s["time"])]
    named = [frame for frame in callers if frame["name"] != "[unknown]"]
    assert len(named) >= max(50, 0.98 * len(callers))
    assert all(frame["file"] == f"{frame['name']}.rb" for frame in named)
    serials = [int(frame["name"].removeprefix("made_")) for frame in named]
    assert serials == sorted(serials)


def test_a_wait_belongs_to_the_method_that_asked_for_it(ruby, spawn, tmp_path):
    with (
        SHAPES.held(ruby, "naps", 0) as held,
        recorder(spawn, tmp_path / "p.folded", "-e", "off-cpu", "-p", held.pid) as recording,
    ):
        held.stdin.close()
        recording.wait()
    stacks = parse_folded((tmp_path / "p.folded").read_text())
    assert stacks.containing("block in Object#naps", "Object#nap", "Kernel#sleep").total(), stacks
    assert re.search(r"%  Object#nap  \(", recording.output()), recording.output()


def test_a_deep_stack_is_whole(ruby):
    calls = ("Object#in_thread", "Object#repeat", "block in Object#in_thread", "Work.spin")
    samples = SHAPES.sample(ruby, "deep", 0.2)
    SHAPES.assert_chain(samples, "<main>", "Object#deep", *["Object#descend"] * 501, *calls)


def test_brief_processes_have_their_frames(ruby):
    loop = ["sh", "-c", 'for i in $(seq 10); do "$@"; done', "sh"]
    samples = record_samples(*loop, *ruby, SHAPES.path, "sorting", 0.02, flags=["-F", "999"])
    # The walker is loaded when Ruby is first seen, so these are from the next process on.
    first = next(each["pid"] for each in samples if SHAPES.frames([each]))
    end = max(each["monotonic_ns"] for each in samples if each["pid"] == first)
    later = [each for each in samples if each["monotonic_ns"] > end]
    stacks = SHAPES.chains(later, "rb_ary_sort_bang")
    sorting = stacks.containing("rb_ary_sort_bang")
    # A process that has gone leaves its methods' names without their classes.
    named = sorting.where(lambda stack: any(name.endswith("sorting") for name in stack))
    assert named.total() >= max(50, 0.98 * sorting.total()), stacks


def test_an_unknown_version_gives_native_stacks_and_one_message():
    program = workload("ruby/future.c", "-rdynamic", name="future-ruby")
    stacks = record("sh", "-c", f"{program}; {program}")
    assert stacks.log.count("is Ruby 9.9.0") == 1
    inside = stacks.containing("main", "ruby_run_node")
    assert inside.total() >= 0.8 * stacks.total() > 0
    assert inside.truncated() == inside
    assert re.search(rf"truncated: {inside.total()} runtime_missing", stacks.log)


@pytest.mark.guests("x86_64-5.10")
def test_on_the_oldest_kernel(guest):
    command = [*interpreter("debian --yjit"), SHAPES.path, "split", 2]
    spinning = guest.record(*command, flags=["-F", "99"]).containing("Work.spin")
    whole = spinning.containing("ruby_run_node").containing("Object#split")
    assert whole.total() >= max(50, 0.98 * spinning.total()), spinning
