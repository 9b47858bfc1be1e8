"""Events on older kernels and other CPUs, and those that need the whole host."""

import contextlib
import gzip
import json
from collections import Counter

import pytest
from recording import FEW, HOST_RATE, RATE, STARTED

from harness import parse_jsonl, wait_for

OLDEST = pytest.mark.guests("x86_64-5.10")
ARM = pytest.mark.guests("aarch64-*")
LONG_PERIOD = 100_000_000


def program_of(guest):
    return guest.workload("events.c", "-pthread")


def total(samples, event, *chain):
    """The weight of an event's samples that have these frames next to each other."""

    def holds(sample):
        names = tuple(frame["name"] for frame in sample["stack"])
        return any(names[at : at + len(chain)] == chain for at in range(len(names)))

    return sum(s["weight"] for s in samples if s["event"].startswith(event) and holds(s))


def record_argv(guest, *flags):
    return [guest.smolder, "record", "-o", "-", "--format", "jsonl", *flags]


@contextlib.contextmanager
def recording(guest, *flags):
    """Yields its job, which has `samples` and `log` after the block."""
    with guest.start(record_argv(guest, *flags)) as job:
        wait_for(lambda: job.ended() or STARTED in job.read("stderr"), STARTED, timeout=600)
        assert not job.ended(), job.read("stderr")
        yield job
        result = job.stop("INT")
    job.samples, job.log = parse_jsonl(result.stdout), result.stderr


@OLDEST
def test_waits_and_a_uprobe_on_the_whole_host(guest):
    program = program_of(guest)
    with guest.start([program, "idle", 2]) as idle:
        wait_for(lambda: idle.read("stdout"), "the idle threads")
        with recording(guest, "-a", *RATE, "-e", f"off-cpu,uprobe:{program}:probed") as job:
            guest.run([program, "family", 10])
            guest.run([program, "sleep", 50])
    samples = job.samples
    assert total(samples, "uprobe", "call", "often", "probed") == 90, job.log
    assert total(samples, "uprobe") == 120
    # A busy host delays a guest's timers, so only the floors hold.
    assert total(samples, "off-cpu", "main", "nap", "long_nap") >= 0.25e9, job.log
    assert total(samples, "off-cpu", "main", "nap", "short_nap") >= 0.05e9
    assert total(samples, "off-cpu", "start_thread", "forever", "pause") >= 2 * 0.4e9, job.log
    assert total(samples, "off-cpu", "kthread", "worker_thread")
    assert not [f for s in samples for f in s["stack"] if "perf_event_task_sched" in f["name"]]


@OLDEST
def test_counters_and_a_tracepoint_in_a_cgroup(guest):
    program = program_of(guest)
    group = "/sys/fs/cgroup/events"
    # Linux 5.10 gives new cgroups perf's controller only once some other has been enabled.
    guest.sh(f"echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {group}")
    flags = ["-e", "cpu-clock,tracepoint:sys_enter_getppid", "--read", "page-faults", *RATE]
    with recording(guest, "--cgroup", group, *flags) as job:
        guest.run([program, "calls", 1, 3])
        guest.sh(f"echo $$ >{group}/cgroup.procs; {program} calls 2 10; exec {program} faults 2000")
    assert total(job.samples, "tracepoint", "probed") == 80, job.log
    hits = [sample for sample in job.samples if sample["event"].startswith("tracepoint")]
    assert not [f for s in hits for f in s["stack"] if "bpf" in f["name"] or "iter" in f["name"]]
    faults = sum(s["counters"]["page-faults"] for s in job.samples if s["event"] == "cpu-clock")
    assert faults == pytest.approx(8000, rel=0.2)


@OLDEST
def test_throttling_is_runnable_time_and_a_lock_has_its_waker(guest):
    group, program = "/sys/fs/cgroup/limited", program_of(guest)
    controllers = "/sys/fs/cgroup/cgroup.subtree_control"
    guest.sh(f"echo +cpu >{controllers}; mkdir {group}; echo 20000 100000 >{group}/cpu.max")
    with recording(guest, "--cgroup", group, *RATE, "-e", "wall,wakeup") as job:
        guest.sh(f"echo $$ >{group}/cgroup.procs; {program} spin 0.2; exec {program} lock 1 10")
    guest.sh(f"rmdir {group}; echo -cpu >{controllers}")
    runnable = [sample for sample in job.samples if sample["stack"][-1]["name"] == "[runnable]"]
    assert total(runnable, "wall", "spin") >= 0.5 * total(job.samples, "wall", "spin") > 0, job.log
    waiting = [s for s in job.samples if "want_lock" in (f["name"] for f in s["stack"])]
    assert total(waiting, "wakeup", "hold_lock") >= 0.95 * total(waiting, "wakeup") > 0, job.log


@OLDEST
def test_a_command_in_a_cgroup_that_cannot_have_events(guest):
    """Linux 5.10 gives perf's controller only to the children of a cgroup that enables another."""
    group = "/sys/fs/cgroup/outer/inner"
    script = f'mkdir -p {group}; echo $$ >{group}/cgroup.procs; exec "$@"'
    argv = record_argv(guest, *RATE, "--", program_of(guest), "spin", 0.5)
    samples = parse_jsonl(guest.run(["sh", "-c", script, "sh", *argv]).stdout)
    assert {sample["process"] for sample in samples} == {"events"}
    assert total(samples, "cpu-clock", "spin")


def of_idle_task(samples):
    """For each sample of a CPU that had nothing else to run, its frames' names as one text."""
    idle = [sample for sample in samples if sample["process"].startswith("swapper")]
    return [" ".join(frame["name"] for frame in sample["stack"]) for sample in idle]


def resting(stacks):
    return [stack for stack in stacks if "do_idle" in stack and "irq" not in stack]


@pytest.mark.guests("aarch64-*", "ppc64le-*")
def test_idleness_gives_no_samples(guest):
    result = guest.run(record_argv(guest, "-a", *HOST_RATE, "-d", "1s"))
    assert not resting(of_idle_task(parse_jsonl(result.stdout)))


@OLDEST
def test_softirqs_on_an_idle_cpu_are_sampled(guest):
    """smolder and the sender keep to one CPU, and another receives the packets."""
    steering, pinned = "/sys/class/net/lo/queues/rx-0/rps_cpus", ["taskset", "-c", 0]
    guest.sh(f"echo 4 >{steering}")
    try:
        argv = [*pinned, *record_argv(guest, "-a", *RATE)]
        with guest.start(argv) as job:
            wait_for(lambda: job.ended() or STARTED in job.read("stderr"), STARTED, timeout=600)
            guest.run([*pinned, program_of(guest), "send", 1000])
            result = job.stop("INT")
    finally:
        guest.sh(f"echo 0 >{steering}")
    idle = of_idle_task(parse_jsonl(result.stdout))
    assert len([stack for stack in idle if "softirq" in stack]) >= FEW, result.stderr
    assert not resting(idle)


@OLDEST
def test_rate_above_the_kernels_limit_and_throttling_are_reported(guest):
    limit = "/proc/sys/kernel/perf_event_max_sample_rate"
    before = guest.sh(f"cat {limit}; echo 1000 >{limit}").strip()
    try:
        with recording(guest, "-a", "-F", 5000) as job:
            guest.sh(f"echo 1 >{limit}; {program_of(guest)} spin 0.5")
    finally:
        guest.sh(f"echo {before} >{limit}")
    assert "sampling at 1000 Hz" in job.log
    assert "the kernel throttled cpu-clock" in job.log


@pytest.mark.guests("x86_64-*")
def test_doctor_finds_the_hang_fix_and_names_missing_btf(guest):
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    argv = ["unshare", "--mount", "sh", "-c", hide, "sh", guest.smolder, "doctor", "--json"]
    checks = {c["name"]: c for c in json.loads(guest.run(argv, status=1).stdout)["checks"]}
    assert checks["kernel"]["status"] == "ok"
    # Linux 5.10 never had the fault.
    assert ("has the fix" in checks["kernel"]["detail"]) == (guest.name != "x86_64-5.10")
    assert "CONFIG_DEBUG_INFO_BTF" in checks["BTF"]["fix"]


@ARM
def test_cycles_give_whole_stacks_at_the_highest_precise_level(guest):
    """At any level above 0, attaching fails with EPROTO unless the event asks for a call chain."""
    profile = guest.shared / "cycles.pb.gz"
    flags = ["-e", "cycles", *RATE, "-o", profile, "--", program_of(guest), "spin", 1]
    result = guest.run(record_argv(guest, *flags))
    samples = parse_jsonl(result.stdout)
    assert len(samples) >= FEW, result.stderr
    assert {(sample["event"], sample["unit"]) for sample in samples} == {("cycles", "count")}
    assert total(samples, "cycles", "main", "spin") > total(samples, "cycles") / 2
    assert b"cycles: precise level 3" in gzip.decompress(profile.read_bytes())


def spin_cycles(guest, events, seconds):
    """The emulator counts a cycle each nanosecond, but a busy host delays its interrupts.

    The kernel makes up for a delay that is shorter than a period, so the period is long.
    """
    command = ["taskset", "-c", 0, program_of(guest), "spin", seconds]
    flags = ["-e", events, "-c", LONG_PERIOD, "--", *command]
    return parse_jsonl(guest.run(record_argv(guest, *flags), timeout=900).stdout)


@ARM
def test_cycles_add_up(guest):
    assert total(spin_cycles(guest, "cycles", 2), "cycles", "spin") == pytest.approx(2e9, rel=0.2)


@ARM
def test_multiplexed_events_are_scaled(guest):
    # Ten spellings of `cycles`, on a CPU that has seven counters.
    events = ",".join(f"r{'0' * zeros}11" for zeros in range(10))
    samples = spin_cycles(guest, events, 3)
    totals = Counter()
    for sample in samples:
        totals[sample["event"]] += sample["weight"]
    assert len(totals) == 10
    assert totals.total() / (len(samples) * LONG_PERIOD) == pytest.approx(10 / 7, rel=0.15)
    assert total(samples, "r", "spin") / 10 == pytest.approx(3e9, rel=0.25)


@pytest.mark.guests("ppc64le-*")
def test_event_that_opens_but_never_fires_is_explained(guest):
    program = program_of(guest)
    # Calls within a file enter a function past its first instructions.
    flags = ["-e", f"cycles,uprobe:{program}:probed", "-F", 99, "--", program, "calls", 1, 50]
    result = guest.run(record_argv(guest, *flags))
    assert "cycles opened but never fired" in result.stderr
    assert total(parse_jsonl(result.stdout), "uprobe", "often", "probed") == 150, result.stderr
