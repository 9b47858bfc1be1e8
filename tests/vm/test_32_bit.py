"""A 32-bit process is never walked as if it were a 64-bit one."""

import pytest
from recording import FEW, RATE


@pytest.mark.guests("x86_64-*")
def test_32_bit_process_has_its_leaf_and_a_marked_truncation(guest):
    program = guest.workload("i386.c", "-m32", "-nostdlib", "-static", "-fno-omit-frame-pointer")
    recorded = guest.record(program, flags=RATE)
    stacks = recorded.of_process("i386").user()
    assert stacks["i386", "[truncated]", "inner"] >= FEW, recorded
    leaves = "_start", "outer", "inner"
    assert set(stacks) <= {("i386", "[truncated]", leaf) for leaf in leaves}, recorded
    assert "32-bit" in recorded.log
