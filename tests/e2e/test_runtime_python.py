"""CPython's frames, with no flag: each shape of workloads/python/shapes.py, in each version."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import (
    WORKLOADS,
    Process,
    Stacks,
    assert_share,
    need_root,
    need_tool,
    record,
    record_released,
    record_samples,
    run,
    tools,
    wait_for,
    workload,
)
from harness.memory import MIB, of_command, under

SHAPES = WORKLOADS / "python" / "shapes.py"
CONDA = {
    "3.9": "python=3.9.23=*_cpython",
    "3.10": "python=3.10.22",
    "3.11": "python=3.11.17",
    "3.12": "python=3.12.15",
    "3.13": "python=3.13.16=*_cp313",
    "3.13t": "python=3.13.9=*_cp313t",
    "3.14": "python=3.14.8=*_cp314",
    "3.14t": "python=3.14.7=*_cp314t",
    "3.15": "python=3.15.1=*_cp315",
}
IN_CI = ("3.9", "3.15")


def versions(*names):
    marks = {name: pytest.mark.extra if name in IN_CI else pytest.mark.runtimes for name in CONDA}
    return [pytest.param(name, marks=marks.get(name, ())) for name in names]


def interpreter(version):
    """Debian's is static, stripped and not position-independent."""
    return "/usr/bin/python3" if version == "debian" else tools.conda(CONDA[version]) / "bin/python"


@pytest.fixture(params=versions("debian", *CONDA))
def python(request):
    return interpreter(request.param)


def sample(python, shape, seconds=0.4, *, options=(), env=()):
    """The samples that have a user stack, from before the shape starts until the process exits."""
    command = [python, *options, SHAPES, shape, seconds]
    with Process(
        command, stdin=subprocess.PIPE, env={**os.environ, "HOLD": "1", **dict(env)}
    ) as held:
        held.wait_for_output("held")
        samples = record_released(held)
    return [each for each in samples if each["stack"][0]["kind"] != "kernel"]


def python_frames(each):
    return [frame for frame in each["stack"] if frame["kind"] == "python"]


def chains(samples, *natives):
    """Stacks of Python frames by their unqualified names, with markers and these native frames."""
    return Stacks(
        Counter(
            ("python",)
            + tuple(
                frame["name"].rpartition(".")[2]
                for frame in each["stack"]
                if frame["kind"] in ("python", "marker") or frame["name"] in natives
            )
            for each in samples
        )
    )


def assert_mostly(part, whole, share=0.98):
    assert whole.total() >= 100, whole
    assert part.total() >= share * whole.total(), whole


def assert_chain(stacks, *chain):
    """Nearly all stacks that end in the last two frames are whole, and are just this chain."""
    assert_mostly(stacks.where(lambda stack: stack[1:] == chain), stacks.ending(*chain[-2:]))
    assert stacks.truncated().total() <= 0.02 * stacks.total(), stacks


def assert_split(samples):
    """Leaves out the interpreter's start and exit, which vary with the machine."""
    busy = [at for at, each in enumerate(samples) if chains([each]).containing("cycle")]
    assert busy, chains(samples)
    stacks = chains(samples[busy[0] : busy[-1]])
    root = ("python", "<module>", "split", "repeat", "cycle")
    leaves = {("half",): 0.5, ("third",): 0.3, ("fifth", "五分之一"): 0.2}
    counts = {leaf: stacks[(*root, *leaf, "spin")] for leaf in leaves}
    # The callers take a little time of their own, and more on a busy machine.
    paths = [(*root, *leaf, "spin") for leaf in leaves]
    right = stacks.where(lambda stack: any(stack == path[: max(len(stack), 4)] for path in paths))
    assert_mostly(right, stacks)
    assert sum(counts.values()) >= 0.95 * stacks.total(), stacks
    for leaf, share in leaves.items():
        assert_share(counts[leaf], stacks, share, slack=0.02)


def line_of(comment):
    lines = SHAPES.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def minor_of(python):
    return int(run([python, "-c", "import sys; print(sys.version_info[1])"]).stdout)


def test_lambdas_and_decorated_functions_have_their_first_lines(python):
    source = WORKLOADS / "python/twins.py"
    lines = source.read_text().splitlines()
    first = {line.rpartition("# ")[2]: number for number, line in enumerate(lines, 1)}
    frames = [frame for each in record_samples(python, source) for frame in python_frames(each)]
    starts = Counter((f["name"], f["start_line"]) for f in frames if f["file"] == str(source))
    assert {start for name, start in starts if name == "spin"} == {first["spin"]}
    heavy, light = starts["<lambda>", first["heavy"]], starts["<lambda>", first["light"]]
    assert_share(heavy, heavy + light, 0.75, slack=0.02)


@pytest.mark.parametrize("namespace", ["shared", "own"])
def test_threads_have_their_names_from_threading(python, namespace):
    unshare = [need_tool("unshare", "util-linux"), "--pid", "--fork"] if namespace == "own" else []
    samples = record_samples(*unshare, python, WORKLOADS / "python/named_threads.py")
    expected = {
        "plain": "a-name-of-well-over-fifteen-bytes",
        "with_dict": "größe-大小",
        "crowded": "crowded",
        "pooled": "pool_0",
        "renamed": "after",
    }
    for function, name in expected.items():
        own = [s for s in samples if any(f["name"] == function for f in python_frames(s))]
        names = [each["thread"] for each in own]
        assert len(names) >= 20
        assert set(names[-1:] if function == "renamed" else names) == {name}
    assert {
        each["thread"] == each["process"] for each in samples if each["tid"] == each["pid"]
    } == {True}


def test_split_has_its_shares_names_files_and_lines(python):
    samples = sample(python, "split", 0.7)
    assert_split(samples)
    lines = {}
    for each in samples:
        if chains([each]).ending("half", "spin") or chains([each]).containing("五分之一"):
            for frame in python_frames(each):
                assert frame["file"] == str(SHAPES)
                lines.setdefault(frame["name"], set()).add(frame["line"])
    assert lines["<module>"] == {line_of("the module's call")}
    assert lines["repeat"] == {line_of("repeat's call")}
    assert lines["half"] == {line_of("half's call")}
    assert line_of("cycle's last call") in lines["cycle"]
    assert lines["spin"] >= {line_of("spin's loop"), line_of("spin's body")}
    assert ("fifth.<locals>.五分之一" if minor_of(python) >= 11 else "五分之一") in lines


def test_lines_far_apart_and_out_of_order(python):
    calls = {
        (frames[-3]["line"], frames[-2]["name"])
        for frames in map(python_frames, sample(python, "far_lines"))
        if len(frames) > 3 and frames[-3]["name"] == "caller"
    }
    assert len(calls) >= 15
    assert all(name == f"at{line}" for line, name in calls), calls


def test_late_attach_in_a_container(python, spawn, tmp_path):
    """The process has its own pids and its own view of the files, and is running already."""
    need_root()
    script = f"mount -t tmpfs none {tmp_path} && cp {SHAPES} {tmp_path} && cd {tmp_path}"
    unshare = [need_tool("unshare", "util-linux"), "--pid", "--mount-proc", "--kill-child"]
    outer = spawn([*unshare, "sh", "-c", f"{script} && exec {python} shapes.py split 100"])
    outer.wait_for_output("ready")
    pid = run(["cat", f"/proc/{outer.pid}/task/{outer.pid}/children"]).stdout.strip()

    def enough():
        samples = record_samples(flags=["-p", pid, "-F", "999", "-d", f"{next(seconds)}s"])
        return samples if len(samples) > 300 else None

    seconds = iter([1, 4, 16])
    assert_split(wait_for(enough))


def test_python_and_c_interleave(python):
    stacks = chains(sample(python, "callbacks"), "ffi_call")
    calls = ["sort", "ffi_call", "outer", "sort", "ffi_call", "inner", "spin"]
    assert_chain(stacks, "<module>", "callbacks", "repeat", "<lambda>", *calls)


def test_threads_keep_their_own_frames_without_the_gil(python):
    samples = sample(python, "threads", 0.6)
    stacks = chains(samples, "deflate")
    root = ("_bootstrap", "_bootstrap_inner", "run", "repeat")
    for work in (("squeeze", "deflate"), ("squash", "deflate"), ("half", "spin")):
        assert_chain(stacks, *root, *work)
        assert len({each["tid"] for each in samples if chains([each]).containing(work[0])}) == 1
    assert_mostly(stacks.containing("repeat"), stacks.containing("deflate"), 1)


def test_threads_that_were_asleep_already_have_their_frames(python, spawn):
    process = spawn([python, SHAPES, "sleepers", 1000])
    process.wait_for_output("ready")
    tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
    wait_for(lambda: all(re.search("sleep|poll|select", (t / "wchan").read_text()) for t in tasks))
    stacks = chains(record_samples(flags=["-e", "off-cpu", "-p", process.pid, "-d", "300ms"]))
    thread = ("python", "_bootstrap", "_bootstrap_inner", "run")
    assert set(stacks) == {("python", "<module>", "sleepers"), (*thread, "nap"), (*thread, "doze")}


def test_waits_have_their_frames():
    command = (interpreter("debian"), SHAPES, "sleepers", 1)
    stacks = chains(record_samples(*command, flags=["-e", "off-cpu"]))
    assert stacks.ending("run", "nap")
    assert stacks.ending("run", "doze")


def test_short_forked_workers_have_frames_from_the_start(python):
    samples = record_samples(python, SHAPES, "forks", 0.4)
    stacks = chains(
        each
        for each in samples
        if each["pid"] != samples[0]["pid"] and each["stack"][-1]["kind"] != "kernel"
    )
    assert_mostly(stacks.containing("<module>", "forks"), stacks)
    assert_chain(stacks, "<module>", "forks", "worker", "spin")


def test_generators(python):
    stacks = chains(sample(python, "generators"))
    assert_chain(stacks, "<module>", "generators", "repeat", "consume", "relay", "produce", "spin")


def test_asyncio_tasks(python):
    stacks = chains(sample(python, "tasks")).ending("spin")
    chain = ("run_forever", "_run_once", "_run", "serve", "step", "spin")
    assert_mostly(stacks.containing("<module>", "tasks").ending(*chain), stacks)


def test_a_class_call_has_one_init(python):
    stacks = chains(sample(python, "objects"))
    assert_chain(stacks, "<module>", "objects", "repeat", "construct", "__init__", "spin")


def test_samples_inside_calls_and_returns(python):
    stacks = chains(sample(python, "hurried"))
    root = ("python", "<module>", "hurried", "repeat", "rush")
    right = stacks.where(lambda stack: stack in (root, (*root, "tiny"), (*root, "numbers")))
    assert_mostly(right, stacks, 0.85)
    assert_mostly(right, stacks.containing("rush"), 0.99)
    # 3.12 unlinks a generator that yields a moment before it makes the caller current.
    assert stacks.truncated().total() <= 0.05 * stacks.total(), stacks


def test_deep_recursion(python):
    """Before 3.11 each call takes C frames too, and those run out, but the Python frames do not."""
    stacks = chains(sample(python, "deep", 0.25)).ending("half", "spin")
    root = ("python",) if minor_of(python) >= 11 else ("python", "[truncated]")
    chain = (*root, "<module>", "deep", *["descend"] * 1000, "repeat", "half", "spin")
    assert_mostly(stacks.where(lambda stack: stack == chain), stacks)


def test_recursion_past_the_limit_is_marked():
    stacks = chains(sample(interpreter("debian"), "too_deep", 0.25)).ending("half", "spin")
    assert_mostly(stacks.containing("[truncated]", *["descend"] * 1900), stacks, 1)


def test_code_that_takes_freed_code_s_place_has_its_own_name(python):
    found = Counter()
    for each in sample(python, "churn"):
        frames = python_frames(each)
        if frames and frames[-1]["name"] == "spin":
            caller, frame, _ = frames[-3:]
            if number := re.fullmatch(r"f(\d+)", frame["name"]):
                assert frame["file"] == f"file{number[1]}.py"
                assert caller["name"] == ("call_odd" if int(number[1]) % 2 else "call_even")
            found[frame["name"]] += 1
    assert len(found) > 100
    assert found["[unknown]"] <= 0.02 * found.total()


def test_plumbing_shows_only_as_the_leaf_or_when_asked_for(python):
    command = (python, SHAPES, "generators", 0.25)
    stacks = record(*command).containing("spin")
    chain = ("relay", "produce", "spin")
    direct = stacks.containing("<module>", "generators", "repeat").containing(*chain)
    assert_mostly(direct, stacks)
    assert stacks.ending("spin", "_PyEval_EvalFrameDefault")
    stacks = record(*command, flags=["--show-plumbing"]).containing("spin")
    assert_mostly(stacks.containing("spin", "_PyEval_EvalFrameDefault"), stacks, 0.9)


@pytest.mark.parametrize("version", versions("3.12", "3.13", "3.14", "3.15"))
@pytest.mark.parametrize("option", ["perf", "perf_jit"])
def test_with_perf_trampolines_each_frame_appears_once(version, option):
    samples = sample(interpreter(version), "split", 0.6, options=["-X", option])
    pid = samples[0]["pid"]
    run(["rm", "-f", f"/tmp/perf-{pid}.map", f"/tmp/jit-{pid}.dump"])
    assert_split(samples)
    inner = [frame for each in samples for frame in each["stack"][:-1]]
    assert sum(frame["name"] == "cycle" for frame in inner) <= len(samples)
    assert sum(frame["kind"] == "jit" for frame in inner) <= 0.02 * len(samples)


def test_a_program_that_embeds_the_shared_library():
    """It is recognised by its symbols, and has its own copy of PyCode_Type."""
    version = f"python3.{sys.version_info[1]}"
    flags = ["-no-pie", "-fno-pie", f"-l:lib{version}.so.1.0"]
    assert_split(sample(workload("python/embedder.c", *flags), "split", 0.6))


@pytest.mark.parametrize("version", versions("3.9"))
def test_cold_parts_of_a_stripped_loop_are_found(version, tmp_path):
    home, stripped = interpreter(version).parents[1], tmp_path / "service"
    run([need_tool("strip", "binutils"), "-o", stripped, home / "bin/python"])
    shutil.copymode(home / "bin/python", stripped)
    (tmp_path / "lib").symlink_to(home / "lib")
    stacks = chains(sample(stripped, "rarely", env={"PYTHONHOME": str(home)}), "ffi_call")
    calls = ["sort", "ffi_call", "outer", "sort", "ffi_call", "inner", "spin"]
    assert_chain(
        stacks, "<module>", "rarely", "__exit__", "callbacks", "repeat", "<lambda>", *calls
    )


def test_an_unknown_version_gives_native_stacks_and_one_message():
    program = workload("python/future.c", "-rdynamic")
    stacks = record("sh", "-c", f"{program}; {program}")
    assert stacks.log.count("is Python 3.99") == 1
    inside = stacks.containing("main", "_PyEval_EvalFrameDefault")
    assert_mostly(inside, stacks, 0.8)
    assert inside.truncated() == inside
    assert f"truncated: {inside.total()} runtime_missing" in stacks.log


@pytest.mark.guests("x86_64-5.10")
def test_on_the_oldest_kernel(guest):
    stacks = guest.record(interpreter("debian"), SHAPES, "split", 4, flags=["-F", "99"])
    spinning = stacks.containing("spin")
    assert_mostly(spinning.containing("<module>", "split", "repeat", "cycle"), spinning)


@pytest.mark.parametrize("options", [[], ["-X", "dev"]])
def test_the_heap_sampler_sees_small_objects_come_and_go(python, options):
    """The loop's short-lived objects get some samples. With this many, 15% is six deviations."""
    script = (
        "import os\n"
        "def leak(): return [bytes(200) for _ in range(1000000)]\n"
        "def churn(): return len([bytes(200) for _ in range(200000)])\n"
        "churn(); kept = leak(); churn(); os._exit(0)"
    )
    stacks = of_command("heap", python, *options, "-c", script)
    size = int(run([python, "-c", "print(bytes(200).__sizeof__())"]).stdout)
    assert under(stacks, "leak") == pytest.approx(1000000 * (size + 8), rel=0.15), stacks
    assert under(stacks, "churn") <= MIB, stacks
