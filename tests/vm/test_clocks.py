"""Clocks that are stepped, slewed and suspended, and a kernel that tells the TSC's frequency."""

import re

import pytest

from harness import ROOT, parse_jsonl, run, wait_for
from harness.guests import Guest
from harness.jits import assert_toy_named, toy
from harness.walls import read_wall_log, wall_misses

HOUR = 3_600_000


def record_log(guest, *script):
    log, output = guest.shared / "wall.log", guest.shared / "wall.jsonl"
    command = [guest.workload("wall_log.c"), log, *script]
    guest.run([guest.smolder, "record", "-F", "499", "-o", output, "--", *command])
    return parse_jsonl(output.read_text()), read_wall_log(log)


def jumps(log):
    """The changes of the wall clock against the monotonic one, in tenths of a second."""
    ahead = [wall - monotonic for monotonic, wall in log]
    changes = (round((b - a) / 1e8) for a, b in zip(ahead, ahead[1:], strict=False))
    return [change for change in changes if change]


@pytest.mark.guests("x86_64-5.10", "x86_64-6.12")
def test_samples_keep_their_wall_time_through_steps(guest):
    # Before Linux 6.1 a step counts from when it is noticed, which under emulation takes a while.
    pause = ["shell", "sleep 4"] if guest.name.endswith("5.10") else []
    steps = (HOUR, -2 * HOUR, HOUR)
    script = [word for step in steps for word in ("step", step, *pause, "spin", 400)]
    samples, log = record_log(guest, "spin", 400, *script)
    assert jumps(log) == [36_000, -72_000, 36_000]
    times = [sample["monotonic_ns"] for sample in samples]
    assert times == sorted(times)
    assert not wall_misses(samples, log)


@pytest.mark.guests("x86_64-6.12")
def test_samples_keep_their_wall_time_through_slews(guest):
    script = ["tick", 11000, "spin", 700, "tick", 9000, "spin", 700, "tick", 10000]
    assert not wall_misses(*record_log(guest, *script))


@pytest.mark.guests("x86_64-6.12")
@pytest.mark.parametrize("stamps", ["raw", "tsc"])
def test_stamps_of_a_drifting_clock_stay_right(guest, stamps):
    tick = [guest.workload("wall_log.c"), "/dev/null", "tick"]
    reuse = "load a 0 run a 0 80 sleep 2 load b 0 sleep 2 run b 0 80 sleep 2 " * 10
    guest.run([*tick, 11000])
    try:
        stacks = guest.record(*toy(f"dump {stamps} {reuse}"), flags=["-F", "199"])
    finally:
        guest.run([*tick, 10000])
    assert_toy_named(stacks, "ab")


# The guest's 9p mounts do not survive a suspend, so this runs from memory and reports on the
# console: each sample's two times, and the log's lines at its ends and around a jump.
SUSPEND = r"""
mkdir /tmp/root; mount -t tmpfs none /tmp/root; cd /tmp/root; mkdir bin dev proc sys tmp
cp /busybox/busybox "$1" "$2" bin; for tool in sh sed awk; do ln -s busybox bin/$tool; done
for file in $(ldd "$1" | grep -o '/[^ ]*'); do cp -L --parents $file .; done
for name in dev proc sys; do mount --rbind /$name $name; done
cat >suspend <<'END'
# An alarm that rings too soon calls the suspend off, and a later one is tried.
for seconds in 4 12 36; do
    read count </sys/power/wakeup_count; echo $count >/sys/power/wakeup_count
    echo +$seconds >/sys/class/rtc/rtc0/wakealarm; echo mem >/sys/power/state && break
done
END
cat >run <<'END'
smolder record -F 99 -o out.jsonl -- wall_log log spin 500 shell 'sh suspend' spin 500 2>said
sed -n 's/.*"wall_ns":\([0-9]*\),"monotonic_ns":\([0-9]*\).*"spin".*/sample \2 \1/p' out.jsonl
awk 'NR == 1 || $2 - $1 > ahead + 1e8 { print "log", last; print "log", $0 }
    { ahead = $2 - $1; last = $0 } END { print "log", last; print "finished" }' log
END
PATH=/bin exec /usr/sbin/chroot . sh run >/dev/console 2>&1
"""


@pytest.mark.guests("x86_64-6.12")
def test_samples_keep_their_wall_time_through_a_suspend(guest_name):
    with Guest(guest_name, cpus=1) as guest:
        guest.start(["sh", "-ec", SUSPEND, "-", guest.smolder, guest.workload("wall_log.c")])
        wait_for(lambda: "finished" in guest.console(), "the report", timeout=240)
        report = guest.console()
    log = [(int(a), int(b)) for a, b in re.findall(r"log (\d+) (\d+)", report)]
    samples = [
        {"monotonic_ns": int(a), "wall_ns": int(b), "stack": [{"name": "spin"}]}
        for a, b in re.findall(r"sample (\d+) (\d+)", report)
    ]
    assert len(jumps(log)) == 1, report
    assert samples[0]["monotonic_ns"] < log[1][0] < log[2][0] < samples[-1]["monotonic_ns"]
    assert not wall_misses(samples, log)


@pytest.mark.guests("x86_64-6.12")
def test_the_kernel_tells_the_tscs_frequency(guest):
    glib = run(["pkg-config", "--cflags", "--libs", "glib-2.0"]).stdout.split()
    sources = [ROOT / "userspace/base" / name for name in ("clock.c", "tsc.c")]
    flags = ["-D_GNU_SOURCE", f"-I{ROOT}/userspace", *sources, *glib]
    report = guest.run([guest.workload("../unit/test_clock.c", *flags)]).stdout
    assert "Hz, from the kernel" in report
    assert "SKIP" not in report
