"""Debian's stock Erlang on arm64 and on the oldest kernel, with no flag."""

import pytest
from recording import FEW, RATE

from harness import debian
from harness.erlangs import SHAPES, SPIN, bare_shapes, unpacked_erl
from harness.stacks import parse_jsonl

ROOT = ("shapes:bare/0", "shapes:repeat/2", "shapes:mixed/0")


def assert_erlang_and_c_interleave(guest):
    tree = debian.unpacked("erlang-base", "libtinfo6", "libsystemd0", "libsctp1", cpu=guest.cpu)
    erl = unpacked_erl(tree, "env", f"LD_LIBRARY_PATH={tree}/usr/lib/{guest.cpu}-linux-gnu")
    argv = [guest.smolder, "record", *RATE, "-o", "-", "--format", "jsonl", "--"]
    samples = parse_jsonl(guest.run([*argv, *erl, *bare_shapes(tree)]).stdout)
    stacks = SHAPES.chains(SHAPES.busy(samples, ROOT[-1]), "deflate")
    spinning = stacks.containing("shapes:shares/0").ending(SPIN)
    right = sum(
        spinning.ending(*ROOT, "shapes:shares/0", *leaf).total() for leaf in SHAPES.split_leaves
    )
    assert right == spinning.total() >= FEW, stacks
    packing = stacks.containing(*ROOT, "shapes:natives/0", "shapes:pack/1")
    assert packing.ending("zlib:deflate_nif/4", "deflate").total(), stacks
    assert stacks.truncated().total() <= 0.05 * stacks.total(), stacks.truncated()


@pytest.mark.guests("aarch64-*")
def test_erlang_on_arm64(guest):
    assert_erlang_and_c_interleave(guest)


@pytest.mark.runtimes
@pytest.mark.guests("x86_64-5.10")
def test_erlang_on_the_oldest_kernel(guest):
    assert_erlang_and_c_interleave(guest)
