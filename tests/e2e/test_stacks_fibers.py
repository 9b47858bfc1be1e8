"""A fiber's stack ends at its entry or goes on into its true parent; so does an exception's."""

import shutil

import pytest

from harness import WORKLOADS, assert_share, record, run, tools, workload

FAST = ["-F", "5000"]
ROOTS = {
    "makecontext": "__start_context",
    "called": "start_fiber",
    "returned-into": None,
    "context": "make_fcontext",
    "fiber": "make_fcontext",
}


def record_fibers(kind, rounds, switches):
    if kind in ("context", "fiber"):
        program = workload("fibers/boost.cc", "-lboost_fiber", "-lboost_context")
    else:
        program = workload("fibers/contexts.c")
    return record(program, kind, rounds, switches, flags=FAST).user()


def assert_rooted(stacks, kind):
    for fiber in ("first_fiber", "second_fiber"):
        inside = stacks.containing(fiber)
        assert inside, stacks
        assert {stack[1] for stack in inside} == {ROOTS[kind] or fiber}, inside


@pytest.mark.parametrize("kind", ROOTS)
def test_fibers_end_at_their_entry(kind):
    stacks = record_fibers(kind, 50000, 1600)
    assert not stacks.containing("spin").truncated(), stacks.truncated()
    assert_rooted(stacks, kind)
    assert_share(stacks.ending("first_fiber", "spin"), stacks.ending("spin"), 0.75, slack=0.03)


@pytest.mark.parametrize(
    ("kind", "switches"), [("makecontext", 300_000), ("called", 5_000_000), ("context", 10_000_000)]
)
def test_stacks_are_whole_in_the_middle_of_a_switch(kind, switches):
    stacks = record_fibers(kind, 0, switches)
    assert stacks.total() > 100, stacks
    assert not stacks.truncated(), stacks.truncated()
    assert_rooted(stacks, kind)


@pytest.mark.extra
def test_ocaml_fibers_go_on_into_their_parent(tmp_path):
    shutil.copy(WORKLOADS / "fibers/effects.ml", tmp_path)
    compiler = ["micromamba", "run", "-p", tools.conda("ocaml=5.3.0"), "ocamlopt"]
    run([*compiler, "-g", "effects.ml", "-o", "effects"], cwd=tmp_path)
    burning = record(tmp_path / "effects").user().where(lambda stack: "burn" in stack[-1])
    assert burning.total() > 300, burning
    # The parent's stack is in no copy, so samples are cut until the kernel has the rules.
    whole = burning.containing("main")
    assert whole + burning.truncated() == burning
    assert whole.total() > burning.total() / 2, burning
    for stack in whole:
        assert "scheduler" in stack[-4], stack
        assert stack[-3] == "caml_runstack"
        assert "in_fiber" in stack[-2]


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_exceptions_in_flight_keep_their_callers(flag):
    program = workload("exceptions.cc", flag, "-fno-reorder-blocks-and-partition")
    stacks = record(program, flags=["-F", "10000"]).user()
    assert not stacks.truncated(), stacks.truncated()
    unwinding = stacks.where(lambda stack: any(name.startswith("_Unwind_") for name in stack))
    assert unwinding.total() > stacks.total() / 2, stacks
    chain = ("main", "driver", "catcher", "middle", "thrower")
    for stack in unwinding:
        own = tuple(name for name in stack if name in chain)
        assert own == chain[: max(len(own), 3)], stack
