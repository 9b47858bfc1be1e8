"""Sampling goes on while CPUs come and go."""

import pytest
from recording import RATE, assert_call_tree, assert_mostly_call_tree, whole_host

pytestmark = pytest.mark.guests("x86_64-*")


@pytest.fixture
def set_online(guest):
    """set_online(state) switches CPU 1, the middle one of three."""

    def switch(state):
        guest.sh(f"echo {int(state)} >/sys/devices/system/cpu/cpu1/online")

    yield switch
    switch(True)


def pinned(guest, cpu, name="call_tree"):
    return ["taskset", "-c", cpu, guest.workload("call_tree.c", name=name), 2]


def test_cpu_after_a_gap_is_sampled(guest, set_online):
    set_online(False)
    assert guest.sh("cat /sys/devices/system/cpu/online") == "0,2\n"
    assert_call_tree(guest.record(*pinned(guest, 2), flags=RATE))


def test_cpu_taken_off_and_on_is_sampled_again(guest, set_online):
    with whole_host(guest) as stacks:
        set_online(False)
        guest.run(pinned(guest, 2, "meanwhile"))
        set_online(True)
        guest.run(pinned(guest, 1, "afterwards"))
    assert_mostly_call_tree(stacks, "meanwhile")
    # Until smolder notices the CPU, nothing reports what is mapped there.
    assert_mostly_call_tree(stacks, "afterwards")


def test_cpu_that_was_off_at_the_start_is_sampled(guest, set_online):
    set_online(False)
    with whole_host(guest) as stacks:
        set_online(True)
        guest.run(pinned(guest, 1))
    assert_mostly_call_tree(stacks)
