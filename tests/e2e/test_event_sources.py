"""Counters, probes and tracepoints in `record`. Waits have a file of their own."""

import itertools
import os
import re
import signal
from subprocess import PIPE

import pytest

from harness import (
    need_bpf,
    parse_folded,
    parse_jsonl,
    record,
    record_samples,
    run,
    smolder,
    wait_for,
    workload,
)
from harness.holdings import map_entries
from harness.recorder import recorder


@pytest.fixture(scope="module")
def program():
    need_bpf()
    return workload("events.c", "-pthread")


def waiting(spawn, program, *arguments, **options):
    process = spawn([program, "wait", *arguments], **options)
    process.wait_for_output("ready")
    return process


def finish(*processes):
    for process in processes:
        process.send_signal(signal.SIGUSR2)
    for process in processes:
        assert process.wait(timeout=120) == 0


def names(sample):
    return [frame["name"] for frame in sample["stack"]]


def assert_calls(stacks, rounds):
    assert stacks.containing("call", "often", "probed").total() == 3 * rounds, stacks
    assert stacks.containing("call", "seldom", "probed").total() == rounds, stacks
    assert stacks.total() == 4 * rounds, stacks
    assert not stacks.truncated(), stacks


ENDBR64, BREAKPOINT = b"\xf3\x0f\x1e\xfa", b"\xcc"
PROBES = ["uprobe:{}:probed", "usdt:{}:shop:sale", "tracepoint:syscalls:sys_enter_getppid"]


def test_uprobe_count_is_exact_with_many_threads(program, spawn, tmp_path):
    """Until the kernel has rules, a hit sends a copy of its stack. Floods of those are cut."""
    threads = min(2 * os.cpu_count() + 4, 16)
    target = spawn([program, "orders"], stdin=PIPE, bufsize=0)
    target.wait_for_output("ready")
    flags = ["-e", f"uprobe:{program}:probed", "-p", target.pid]
    with recorder(spawn, tmp_path / "p.folded", *flags) as recording:
        before = map_entries(recording.pid)
        target.stdin.write(b"1 1\n")
        # The process, and the rules of the program and of the C library.
        wait_for(lambda: map_entries(recording.pid) >= before + 3, "the rules")
        target.stdin.write(b"%d 500\n" % threads)
        target.stdin.close()
        recording.wait()
    stacks = parse_folded((tmp_path / "p.folded").read_text())
    assert_calls(stacks, 1 + threads * 500)
    assert stacks.ending("probed") == stacks


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="this is about x86-64 code")
def test_uprobe_moves_past_endbr64_and_stays_exact(spawn, tmp_path):
    program = workload("events.c", "-pthread", "-fcf-protection", "-no-pie", "-O0")
    entry = int(re.search(r"(\w+) T probed", run(["nm", program]).stdout)[1], 16)
    target, stayer = waiting(spawn, program, "calls", 1, 50), waiting(spawn, program, "spin", 0)
    flags = ["-e", f"uprobe:{program}:probed", "-p", f"{target.pid},{stayer.pid}"]
    with recorder(spawn, tmp_path / "p.folded", *flags):
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            assert os.pread(memory.fileno(), 5, entry) == ENDBR64 + BREAKPOINT
        finish(target)
    assert_calls(parse_folded((tmp_path / "p.folded").read_text()), 50)


@pytest.mark.parametrize("probe", PROBES)
def test_probe_follows_a_command_through_fork_and_exec(program, probe):
    assert_calls(record(program, "family", 50, flags=["-e", probe.format(program)]), 150)


@pytest.mark.parametrize("probe", [PROBES[0], PROBES[2]])
@pytest.mark.parametrize("by", ["pids", "cgroup"])
def test_probe_counts_the_target_and_no_bystander(program, spawn, cgroup, tmp_path, probe, by):
    inner = cgroup.child("inner")
    targets = [waiting(spawn, program, "calls", 2, 50, cgroup=inner) for _ in range(2)]
    bystander = waiting(spawn, program, "calls", 1, 7)
    pids = ",".join(str(target.pid) for target in targets)
    # One process that stays keeps the recording going.
    stayer = waiting(spawn, program, "spin", 0)
    target = ["-p", f"{pids},{stayer.pid}"] if by == "pids" else ["--cgroup", cgroup]
    with recorder(spawn, tmp_path / "p.folded", "-e", probe.format(program), *target):
        finish(bystander, *targets)
    assert_calls(parse_folded((tmp_path / "p.folded").read_text()), 200)


def test_uprobe_on_pids_says_that_it_leaves_out_their_children(program, spawn, tmp_path):
    target, stayer = waiting(spawn, program, "family", 5), waiting(spawn, program, "spin", 0)
    flags = ["-e", PROBES[0].format(program), "-p", f"{target.pid},{stayer.pid}"]
    with recorder(spawn, tmp_path / "p.folded", *flags) as process:
        finish(target)
    assert_calls(parse_folded((tmp_path / "p.folded").read_text()), 5)
    assert "use --cgroup" in process.output()


def test_tracepoint_stack_has_none_of_our_own_frames(program):
    stacks = record(program, "calls", 1, 5, flags=["-e", PROBES[2]])
    assert stacks.where(lambda stack: stack[-1].endswith("_[k]")) == stacks
    assert not [frame for stack in stacks for frame in stack if re.search("bpf|traceiter", frame)]


def test_tracepoint_sees_nothing_of_a_command_before_its_exec(program):
    flags = ["-e", "tracepoint:sys_enter"]
    stacks = record(program, "calls", 1, 5, flags=flags)
    assert stacks.containing("probed").total() == 20, stacks
    assert stacks.of_process(program.name[:15]) == stacks


def test_probe_with_a_period_weighs_each_sample_by_it(program):
    flags = ["-e", PROBES[0].format(program), "-c", 7]
    samples = record_samples(program, "calls", 1, 175, flags=flags)
    assert {sample["weight"] for sample in samples} == {7}
    # Each CPU counts for itself.
    assert 100 - os.cpu_count() < len(samples) <= 100


def test_page_faults_are_exact_while_they_are_few(program):
    stacks = record(program, "faults", 100, flags=["-e", "page-faults"])
    assert stacks.ending("main", "touch_many", "touch_[i]").total() == 300, stacks
    assert stacks.ending("main", "touch_few", "touch_[i]").total() == 100, stacks


def test_page_faults_by_frequency_keep_their_total_with_few_samples(program):
    samples = record_samples(program, "faults", 10000, flags=["-e", "faults", "-F", 499])
    few = sum(s["weight"] for s in samples if "touch_few" in names(s))
    total = sum(sample["weight"] for sample in samples)
    assert len(samples) < total / 4
    assert total == pytest.approx(40000, rel=0.25)
    assert few / total == pytest.approx(0.25, abs=0.12)


def test_page_faults_by_period(program):
    # Each CPU counts for itself.
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), program]
    samples = record_samples(*pinned, "faults", 1000, flags=["-e", "page-faults:u", "-c", 10])
    assert {(s["event"], s["weight"], s["unit"]) for s in samples} == {
        ("page-faults:u", 10, "count")
    }
    many = [sample for sample in samples if "touch_many" in names(sample)]
    assert len(many) == pytest.approx(300, abs=1)


@pytest.mark.parametrize(("modifier", "in_kernel"), [("u", False), ("k", True)])
def test_modifier_keeps_to_one_side(program, modifier, in_kernel):
    stacks = record(program, "faults", 10000, flags=["-e", f"cpu-clock:{modifier}", "-F", 9999])
    assert {stack[-1].endswith("_[k]") for stack in stacks} == {in_kernel}, stacks


def test_counters_are_read_with_each_sample(program, spawn, cgroup, tmp_path):
    target = waiting(spawn, program, "faults", 10000, cgroup=cgroup)
    flags = ["--cgroup", cgroup, "-F", 4999, "--read", "page-faults,task-clock"]
    with recorder(spawn, tmp_path / "p.jsonl", *flags, "-o", tmp_path / "p.txt"):
        finish(target)
    samples = parse_jsonl((tmp_path / "p.jsonl").read_text())

    def faults(name):
        inside = [s for s in samples if name in names(s)]
        return sum(sample["counters"]["page-faults"] for sample in inside)

    assert faults("touch_many") == pytest.approx(30000, rel=0.05)
    assert faults("touch_few") == pytest.approx(10000, rel=0.1)
    assert re.search(r"total +page-faults +task-clock +function", (tmp_path / "p.txt").read_text())


def test_silent_probe_is_explained(program):
    stacks = record(program, "spin", 0, flags=["-e", f"uprobe:{program}:never_called"])
    assert "never_called opened but never fired" in stacks.log


def stalled(spawn, program, arguments, path, *flags):
    """Runs the program while the recorder is stopped, and returns the recorder's summary.

    With nobody to give the kernel rules, each sample is large, and they overfill the ring.
    """
    target = waiting(spawn, program, *arguments)
    stayer = waiting(spawn, program, "spin", 0)
    with recorder(spawn, path, "-p", f"{target.pid},{stayer.pid}", *flags) as process:
        process.send_signal(signal.SIGSTOP)
        finish(target)
        process.send_signal(signal.SIGCONT)
    return process.output()


EVERY_FAULT = ["-e", "page-faults", "-c", 1]


def test_stalled_collector_thins_samples_and_keeps_the_total(program, spawn, tmp_path):
    log = stalled(spawn, program, ["faults", 12500], tmp_path / "p.folded", *EVERY_FAULT)
    total = parse_folded((tmp_path / "p.folded").read_text()).total()
    assert "thinned" in log
    assert "ring_full" not in log
    assert total == pytest.approx(50000, rel=0.1)


def test_overload_shortens_copies_before_it_thins_samples(program, spawn, tmp_path):
    log = stalled(spawn, program, ["deep", 500], tmp_path / "p.jsonl", *EVERY_FAULT)
    stages = [
        "thinned" if sample["count"] > 1 else "whole" if "main" in names(sample) else "short"
        for sample in parse_jsonl((tmp_path / "p.jsonl").read_text())
        if "touch_many" in names(sample)
    ]
    assert [stage for stage, _ in itertools.groupby(stages)] == ["whole", "short", "thinned"]
    assert "short_copies" in log


def test_exact_probe_is_never_thinned_and_each_lost_hit_is_counted(program, spawn, tmp_path):
    probe = ["-e", "tracepoint:syscalls:sys_enter_getppid"]
    log = stalled(spawn, program, ["calls", 1, 100_000], tmp_path / "p.folded", *probe)
    lost = int(re.search(r"([\d,]+) .*ring_full", log)[1].replace(",", ""))
    assert "thinned" not in log
    assert parse_folded((tmp_path / "p.folded").read_text()).total() + lost == 400_000


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["-e", "cylces"], 2, 'no event "cylces"'),
        (["-e", "cycles:x"], 2, "no modifier"),
        (["-e", "cpu-clock:pp"], 2, "only hardware events"),
        (["-e", "faults,page-faults"], 2, "given twice"),
        (["-e", "uprobe:{}"], 2, "uprobe:FILE:SYMBOL"),
        (["-e", "uprobe:{}:absent"], 1, 'no symbol "absent"'),
        (["-e", "uprobe:{}:not_a_function"], 1, "not a function"),
        (["-e", "uprobe:/no/such/file:main"], 1, "No such file"),
        (["-e", "uprobe:/dev/null:main"], 1, "not a regular file"),
        (["-e", "uprobe:/etc/passwd:main"], 1, "ELF file"),
        (["-e", "usdt:{}:shop:theft"], 1, "no probe shop:theft"),
        (["-e", "tracepoint:sched:nothing"], 1, 'no tracepoint "nothing"'),
        (["-e", "tracepoint:syscalls:sys_enter_nothing"], 1, 'no system call "nothing"'),
        (["--read", "page-faults"], 2, "--cgroup"),
        (["--read", "off-cpu"], 2, "not a counter"),
        (["-e", "off-cpu", "--read", "faults"], 2, "add -e cpu-clock"),
    ],
)
def test_bad_event_is_refused_before_the_command_runs(program, tmp_path, flags, status, message):
    flags = [flag.format(program) for flag in flags]
    command = ["--", "touch", tmp_path / "ran"]
    assert message in smolder("record", *flags, "-o", "/dev/null", *command, status=status).stderr
    assert not (tmp_path / "ran").exists()
