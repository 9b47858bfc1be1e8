"""smolder loads, samples and names on every kernel that it supports."""

import re

import pytest
from recording import FEW, RATE, assert_call_tree, assert_mostly_call_tree, whole_host

pytestmark = pytest.mark.guests("x86_64-*")


def kernel_frames(stack):
    return [frame.removesuffix("_[k]") for frame in stack if frame.endswith("_[k]")]


def with_kernel_frame(stacks, pattern):
    return stacks.where(lambda stack: any(re.search(pattern, f) for f in kernel_frames(stack)))


def test_known_call_tree_is_whole_with_kernel_frames_on_top(guest):
    stacks = guest.record(guest.workload("call_tree.c"), 1, flags=RATE)
    assert_call_tree(stacks)
    reading = with_kernel_frame(stacks, "^vfs_read$")
    assert reading.containing("main", "branch", "kernel_leaf").total() >= FEW, stacks
    for stack in reading:
        count = len(kernel_frames(stack))
        assert len(kernel_frames(stack[-count:])) == count, stack


def test_whole_host_has_processes_and_kernel_threads(guest):
    program = guest.workload("call_tree.c")
    guest.load_module("loop")
    # A loop device's reads are served by a kernel thread.
    device = guest.sh("truncate -s 64M /tmp/disk; losetup --find --show /tmp/disk").strip()
    with whole_host(guest) as stacks:
        guest.run([program, 2])
        guest.sh(f"for i in 1 2 3 4; do dd if={device} of=/dev/null bs=4M iflag=direct; done")
    assert_mostly_call_tree(stacks)
    threads = with_kernel_frame(stacks, "^kthread$")
    assert with_kernel_frame(threads, "^loop_"), stacks
    assert not threads.user(), threads.user()


def test_module_loaded_while_recording_is_named(guest):
    fill = "dd if=/dev/zero of=/dev/ram0 bs=4M count=4 oflag=direct"
    with whole_host(guest) as stacks:
        guest.load_module("brd")
        guest.sh(f"for i in $(seq 10); do {fill}; done")
    assert with_kernel_frame(stacks.of_process("dd"), "^brd_submit_bio"), stacks


def test_bpf_program_is_named_though_it_is_gone_by_the_end(guest):
    stacks = guest.record(guest.workload("bpf_burner.c"), flags=RATE)
    burning = stacks.where(lambda stack: re.fullmatch(r"bpf_prog_\w*burner_\[k\]", stack[-1]))
    assert burning.containing("main").total() >= FEW, stacks
