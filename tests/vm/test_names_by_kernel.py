"""Names that depend on the kernel's version: its own, and those of files on overlayfs."""

import pytest

pytestmark = pytest.mark.guests("x86_64-*")
RATE = ["-F", "199"]
ZEROS = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1000"]
# The module has a fiftieth of this time, or some twenty samples.
READ = """import os, time
end = time.process_time() + 6
while time.process_time() < end:
    for _ in range(1000): os.pread(0, 99, 0)"""


def test_a_module_that_is_loaded_while_recording_is_named(guest):
    guest.load_module("binfmt_misc")
    guest.sh("rmmod binfmt_misc")
    script = (
        f"{' '.join(ZEROS)}; sleep 2; for file in {guest.shared}/modules*/*; do insmod $file; done;"
        f"mkdir misc; mount -t binfmt_misc - misc; /usr/bin/python3 -S -c '{READ}' < misc/status"
    )
    stacks = guest.record("unshare", "-m", "sh", "-c", script, flags=RATE)
    assert stacks.containing("vfs_read_[k]", "read_zero_[k]")
    assert stacks.containing("vfs_read_[k]", "bm_status_read_[k]")
    assert not stacks.containing("vfs_read_[k]", "[kernel]_[k]")


def test_hidden_kernel_addresses_cost_no_names_or_are_explained(guest):
    guest.sh("echo 2 > /proc/sys/kernel/kptr_restrict")
    try:
        stacks = guest.record(*ZEROS, flags=RATE)
    finally:
        guest.sh("echo 0 > /proc/sys/kernel/kptr_restrict")
    if guest.name.endswith("-5.10"):
        assert "kernel.kptr_restrict" in stacks.log
        assert {frame for stack in stacks for frame in stack if "_[k]" in frame} == {"[kernel]_[k]"}
    else:
        assert stacks.containing("vfs_read_[k]", "read_zero_[k]")


def test_equal_inodes_on_overlays_are_told_apart(guest):
    guest.load_module("overlay")
    script = "cd $(mktemp -d);"
    for name in ("one", "two"):
        built = guest.workload("names/inlines.c", "-O1", "-static", f"-DHOT={name}")
        script += f"mkdir {name}; mount -t tmpfs - {name}; mkdir {name}/{name};"
        script += f"cp {built} {name}/{name}/app;"
    script += (
        "mkdir root up work; mount -t overlay - -o lowerdir=one:two,upperdir=up,workdir=work root;"
        "for name in one two; do unshare --root root/$name /app 500; done;"
        "rm root/one/app; cp root/two/app root/one/copy; unshare --root root/one /copy 500"
    )
    stacks = guest.record("unshare", "-m", "sh", "-ec", script, flags=RATE)
    for process, name in [("app", "one"), ("app", "two"), ("copy", "two")]:
        assert stacks.of_process(process).containing("main", name).total() > 40, stacks.log
