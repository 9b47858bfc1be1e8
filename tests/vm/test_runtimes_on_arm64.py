"""Debian's stock interpreters, and Go, on arm64, with no flag."""

import re
from collections import Counter, defaultdict

import pytest
from recording import FEW, RATE

from harness import WORKLOADS, debian, need_tool, wait_for
from harness.gos import go_program
from harness.stacks import parse_jsonl

pytestmark = pytest.mark.guests("aarch64-*")

PYTHON = ["python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib"]


def sample(guest, packages, program, *arguments):
    """Records a program of these packages, which the guest's own tree lacks."""
    root = debian.unpacked(*packages, cpu=guest.cpu)
    libraries = root / f"usr/lib/{guest.cpu}-linux-gnu"
    command = ["env", f"LD_LIBRARY_PATH={libraries}", root / "usr/bin" / program, *arguments]
    argv = [guest.smolder, "record", *RATE, "-o", "-", "--format", "jsonl", "--", *command]
    return parse_jsonl(guest.run(argv).stdout)


def chains(samples, kind, leaf, *natives):
    """Counts the stacks that reach `leaf`, by their markers, frames of `kind` and `natives`."""
    every = (
        tuple(
            frame["name"].rpartition(".")[2]
            for frame in each["stack"]
            if frame["kind"] in (kind, "marker") or frame["name"] in natives
        )
        for each in samples
    )
    return Counter(chain for chain in every if leaf in chain)


def python_shape(guest, shape, seconds):
    packages = [*PYTHON, "libexpat1", "libffi8"]
    return sample(guest, packages, "python3.11", WORKLOADS / "python/shapes.py", shape, seconds)


def test_python_and_c_interleave(guest):
    found = chains(python_shape(guest, "callbacks", 2), "python", "spin", "qsort_r")
    calls = ("sort", "qsort_r", "outer", "sort", "qsort_r", "inner", "spin")
    assert set(found) == {("<module>", "callbacks", "repeat", "<lambda>", *calls)}, found
    assert found.total() >= FEW


def test_python_threads_keep_their_own_frames(guest):
    samples = python_shape(guest, "threads", 1)
    root = ("_bootstrap", "_bootstrap_inner", "run", "repeat")
    packing = {(*root, "squeeze", "deflate"), (*root, "squash", "deflate")}
    assert set(chains(samples, "python", "deflate", "deflate")) == packing
    assert set(chains(samples, "python", "spin")) == {(*root, "half", "spin")}


def test_perl_has_its_subroutines(guest):
    script = "sub leaf { $n++ for 1..20000 } sub branch { leaf() until (times)[0] > 2 } branch()"
    samples = sample(guest, ["perl-base", "libcrypt1"], "perl", "-e", script)
    found = chains(samples, "perl", "main::leaf")
    assert set(found) == {("-e", "main::branch", "main::leaf")}, found
    assert found.total() >= FEW


def test_parked_goroutines_have_their_stacks_reasons_and_labels(guest):
    program = go_program(need_tool("go", "golang-go"), WORKLOADS / "parked.go", arch="arm64")
    # It ends with its input, and a FIFO that it also holds for writing has no end.
    with guest.start(
        ["sh", "-ec", 'mkfifo parked.in; exec "$0" busy <>parked.in', program]
    ) as busy:
        wait_for(lambda: "ready" in busy.read("stdout"), "it to start")
        queued = wait_for(lambda: goroutines(guest, busy.pid, "wall")["busy"], timeout=300)
    with guest.start(["sh", "-ec", 'exec "$0" 1 <>parked.in', program]) as job:
        wait_for(lambda: "ready" in job.read("stdout"), "it to start")
        parked = goroutines(guest, job.pid, "off-cpu")
    assert set(queued) == {("runtime.goexit", "main.spin", "[runnable]")}
    assert set(parked["channel"]) == {
        ("runtime.goexit", "main.onChannel", "[parked: chan receive]")
    }
    assert set(parked["sleep"]) == {("runtime.goexit", "main.asleep", "[parked: sleep]")}
    assert {stack[:2] for stack in parked["mutex"]} == {("runtime.goexit", "main.onMutex")}
    shares = [parked[kind].total() / parked["sleep"].total() for kind in ("mutex", "channel")]
    assert shares == pytest.approx([5, 3])


def goroutines(guest, pid, event):
    """For each label, the weight of each root, program's own function and ending."""
    flags = ["-e", event, "-p", pid, "-d", "1s", *RATE, "-o", "-", "--format", "jsonl"]
    found = defaultdict(Counter)
    for each in parse_jsonl(guest.run([guest.smolder, "record", *flags]).stdout):
        names = [frame["name"] for frame in each["stack"]]
        own = [name for name in names if re.fullmatch(r"main\.\w+", name)]
        if each["thread"] == "goroutines":
            kind = each.get("attributes", {}).get("kind")
            found[kind][names[0], *own, names[-1]] += each["weight"]
    return found
