"""The hard cases of generated code, with a JIT whose every sample shows what its name should be."""

import platform
import re
import signal
from pathlib import Path

import pytest

from harness import SMOLDER, need_root, need_tool, parse_folded, record, record_samples, wait_for
from harness.jits import assert_toy_named, remove_perf_map, toy, toy_frames

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the toy emits x86-64")

REUSE = "load a 0 run a 0 30 load b 0 run b 0 30 load c 0 run c 0 30 "
# The first of the toy's words.
NOTE_PID = ["shell", "echo $PPID >pid"]
# With these the toy holds smolder up, as a busy host would. The pipe waits for its children.
HOLDING = ["sh", "-c", 'RECORDER=$PPID "$@" | cat', "-"]
STOP, CONTINUE = (["shell", f"kill -{name} $RECORDER"] for name in ("STOP", "CONT"))


@pytest.fixture
def record_toy(tmp_path):
    """Records the toy in a folder of its own, and removes its map afterwards."""

    def recorded(*script, before=(), recorder=record):
        words = [word for part in script for word in (part.split() if type(part) is str else part)]
        return recorder(*before, *toy([*NOTE_PID, *words]), cwd=tmp_path)

    yield recorded
    if (tmp_path / "pid").exists():
        remove_perf_map((tmp_path / "pid").read_text().strip())


@pytest.mark.parametrize(
    "start",
    [
        "map open",
        "odd map open",
        "memfd map open",
        "descriptors 300 map open",
        "dump monotonic",
        "dump raw",
        "dump tsc",
        "dump zero",
        "memfd dump monotonic",
    ],
)
def test_a_reused_address_has_the_name_of_its_time(record_toy, start):
    stacks = record_toy(start, REUSE * 3)
    assert_toy_named(stacks, "abc")
    in_toy = stacks.where(lambda stack: "a_[j]" in stack)
    assert in_toy.whole_share() == 1
    assert in_toy.ending("run_a", "a_[j]") and in_toy.ending("run_a", "a_[j]", "called_back")


def test_a_process_of_a_few_milliseconds_is_named_from_its_first_sample(record_toy):
    assert_toy_named(record_toy("map open load a 0 run a 0 4 load b 0 run b 0 4"), "ab")


def test_code_that_runs_before_smolder_has_heard_of_its_memory(record_toy):
    stacks = record_toy("map open spin 500", STOP, REUSE, CONTINUE, before=HOLDING)
    assert_toy_named(stacks, "abc")


def test_stamps_a_few_microseconds_late(record_toy):
    counts = toy_frames(record_toy("dump late", REUSE))
    # A sample may fall in those microseconds themselves.
    assert counts.total() - sum(counts[name, name] for name in "abc") <= 1
    assert counts.total() > 50


@pytest.mark.parametrize("start", ["map open", "dump monotonic"])
def test_an_address_reused_in_part(record_toy, start):
    script = "load a 0 run a 0 30 load b 32 run b 32 30 run a 0 30 load c 0 run c 0 30"
    assert_toy_named(record_toy(start, script), "abc")


@pytest.mark.parametrize("start", ["map open", "dump monotonic"])
def test_a_half_written_record(record_toy, start):
    script = "load a 0 run a 0 30 hold load b 0 half run b 0 300 flush"
    assert_toy_named(record_toy(start, script), "ab")


def test_a_record_that_is_flushed_late(record_toy):
    script = "dump monotonic load a 0 run a 0 30 hold load b 0 run b 0 300 flush"
    assert_toy_named(record_toy(script), "ab")


def test_a_map_that_is_written_only_at_exit(record_toy):
    script = "hold map reopen load a 0 load b 64 run a 0 200 run b 64 100 flush"
    assert_toy_named(record_toy(script), "ab")


def test_a_name_that_is_never_confirmed_is_counted(record_toy):
    stacks = record_toy("dump monotonic load a 0 hold load b 64 half run a 0 100")
    assert_toy_named(stacks, "a")
    assert "jit_unconfirmed" in stacks.log


@pytest.mark.parametrize("mode", ["open", "reopen"])
def test_a_map_rewritten_in_place(record_toy, mode):
    phase = "load {0} 0 run {0} 0 250 sleep 250 truncate"
    stacks = record_toy(f"map {mode}", *map(phase.format, "ab"), "load c 0 run c 0 100")
    assert_toy_named(stacks, "abc", unnamed=0.1)


def test_a_writer_that_keeps_no_descriptor(record_toy):
    stacks = record_toy("map reopen load a 0 run a 0 300", "load b 0 run b 0 100", REUSE)
    assert_toy_named(stacks, "abc", unnamed=0.2)


@pytest.mark.parametrize("start", ["map open", "dump monotonic"])
def test_a_forked_child_has_its_parents_names(record_toy, start):
    script = (
        "load a 0 run a 0 20 load b 0 run b 0 20 fork run b 0 100 exit load c 0 run c 0 50 wait"
    )
    assert_toy_named(record_toy(start, script), "abc")


def test_a_child_outlives_its_parent(record_toy):
    script = "map open load a 0 sleep 300 fork sleep 200 run a 0 100 exit"
    assert_toy_named(record_toy(script, before=HOLDING), "a")


@pytest.mark.parametrize("start", ["map open", "map reopen", "dump monotonic"])
def test_a_parent_is_gone_before_smolder_hears_of_its_code(record_toy, start):
    script = [STOP, start, "load a 0 fork sleep 200", CONTINUE, "run a 0 100 exit"]
    assert_toy_named(record_toy(*script, before=HOLDING), "a")


def test_moved_code_keeps_its_name_and_lines(record_toy):
    script = "dump monotonic load a 0 run a 0 20 move a 0 70000 load b 0 run a 70000 50"
    samples = record_toy(script, recorder=record_samples)
    places = {
        (frame["name"], frame["file"], frame["line"], sample["stack"][-1]["name"])
        for sample in samples
        for frame in sample["stack"]
        if frame["kind"] == "jit"
    }
    assert {("a", "toy.src", 10, "a"), ("a", "toy.src", 20, "called_back")} <= places
    assert {place[:2] for place in places} == {("a", "toy.src")}


def test_unwinding_records_step_code_without_a_frame_pointer(record_toy):
    stacks = record_toy("frameless dump monotonic", REUSE)
    assert_toy_named(stacks, "abc")
    in_toy = stacks.where(lambda stack: any(frame.endswith("_[j]") for frame in stack))
    assert in_toy.whole_share() == 1
    assert in_toy.total() == toy_frames(stacks).total()


@pytest.mark.parametrize("start", ["map open", "map reopen", "dump monotonic"])
def test_a_containers_own_tmp_and_pid(record_toy, start):
    need_root()
    # The toy may lie below /tmp, so it is opened first. Its pid is then 1.
    enter = 'exec 3<"$0"; mount -t tmpfs none /tmp; cd /tmp; exec /proc/self/fd/3 "$@"'
    container = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", enter]
    script = "load a 0 load b 64 run a 0 100 run b 64 100"
    assert_toy_named(record_toy(start, script, before=container), "ab")


def test_a_target_in_a_time_namespace(record_toy):
    need_root()
    shifted = ["unshare", "--time", "--fork", "--monotonic", "86400"]
    assert_toy_named(record_toy("dump monotonic", REUSE, before=shifted), "abc")


def test_a_process_that_gives_up_root(record_toy):
    need_root()
    assert_toy_named(record_toy("map open user 65534", REUSE), "abc")


def plant(command):
    """Has a shell do this to $map, with a map that calls everything "planted" at hand."""
    line = 'grep rwxp /proc/$PPID/maps | sed "s/-.*/ 1000 planted/" >planted'
    return ["load", "a", "0", "shell", f"map=/tmp/perf-$PPID.map; {line}; {command}"]


def test_a_planted_map_would_be_believed(record_toy):
    assert set(toy_frames(record_toy(plant("cp planted $map"), "run a 0 50"))) == {("a", "planted")}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("touch -d '1 minute ago' planted; cp -p planted $map", "jit_file_stale"),
        ("ln -s $PWD/planted $map", "jit_file_refused"),
        ("chown 65534 planted; cp -p planted $map", "jit_file_refused"),
        ("mkfifo $map", "jit_file_refused"),
        ("mknod $map c 1 5", "jit_file_refused"),
    ],
)
def test_a_map_that_is_not_the_processs_own_is_ignored(record_toy, command, cause):
    need_root()
    stacks = record_toy(plant(command), "run a 0 50")
    assert set(toy_frames(stacks)) == {("a", "[jit]")}
    assert cause in stacks.log


def test_a_stalled_fuse_tmp_costs_only_its_own_names(spawn, tmp_path):
    need_root()
    if not Path("/dev/fuse").exists():
        pytest.skip("needs FUSE")
    # No server ever reads the descriptor, so every request waits.
    options = "fd=9,rootmode=40000,user_id=0,group_id=0,allow_other"
    mount = f"mount -i --no-canonicalize -t fuse -o {options} stalled /tmp"
    script = ["load", "d", "0", "shell", mount, "say", "mounted", "run", "d", "0", "60000"]
    stalled = spawn(["unshare", "--mount", "sh", "-c", 'exec "$@" 9<>/dev/fuse', "-", *toy(script)])
    healthy = spawn(toy("map open load a 0 say ready run a 0 60000"))
    try:
        stalled.wait_for_output("mounted")
        healthy.wait_for_output("ready")
        stacks = record(flags=["-F", "999", "-d", "500ms", "-p", f"{stalled.pid},{healthy.pid}"])
    finally:
        remove_perf_map(healthy.pid)
    assert set(toy_frames(stacks)) == {("a", "a"), ("d", "[jit]")}
    assert "jit_file_refused" in stacks.log


def test_unnamed_code_brings_a_hint(record_toy):
    assert "perf-PID.map" in record_toy("load a 0 run a 0 200").log
    assert "perf-PID.map" not in record_toy("map open load a 0 run a 0 200").log


def test_five_million_lines_fit_in_little_memory(spawn, tmp_path):
    lines = 'BEGIN { for (i = 0; i < 5000000; i++) printf "%x00 40 f%d\\n", 65536 + i, i }'
    fill = f"{need_tool('awk', 'mawk')} '{lines}' >>/tmp/perf-$PPID.map"
    before, after = "map append load a 0 shell", "load b 64 say ready run a 0 300 run b 64 60000"
    target = spawn(toy([*before.split(), fill, *after.split()]))
    try:
        target.wait_for_output("ready")
        output = tmp_path / "out.folded"
        recorder = spawn([SMOLDER, "record", "-F", "999", "-p", target.pid, "-o", output])
        start = target.cpu_seconds()
        wait_for(lambda: target.cpu_seconds() > start + 1)
        # rusage's peak would include that of the test runner, which forked it.
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())[1]
        status = recorder.stop(signal.SIGINT)
    finally:
        remove_perf_map(target.pid)
    counts = toy_frames(parse_folded(output.read_text()))
    assert status == 0 and counts["b", "b"] > 100
    assert set(counts) <= {("a", "a"), ("b", "b")}
    assert int(peak) < 64 * 1024
