"""Stripped Go programs have whole stacks, named from their own table."""

import os

import pytest

from harness import BUILD, WORKLOADS, need_tool, record, run
from harness.cache import cached

SOURCES = WORKLOADS / "goshapes"
MAIN = ("runtime.goexit", "runtime.main", "main.main", "main.run")
CALLS = ("main.calls", "main.outer", "main.inner_[i]", "main.leaf")


@pytest.fixture(scope="module", params=["go", "/usr/lib/go-1.19/bin/go"], ids=["default", "1.19"])
def program(request):
    go = need_tool(request.param, "golang-go")
    key = [run([go, "version"]).stdout, [path.read_bytes() for path in sorted(SOURCES.iterdir())]]
    environment = {name: value for name, value in os.environ.items() if name != "GOROOT"}

    def build(folder):
        flags = ["-buildvcs=false", "-ldflags=-s -w", "-o", folder / "goshapes"]
        run([go, "build", *flags], cwd=SOURCES, env=environment, timeout=600)

    return cached(BUILD / "workloads", "goshapes", key, build) / "goshapes"


def record_shape(program, name):
    stacks = record(program, name, 0.4, flags=["-F", "2000"])
    user = stacks.user()
    assert user.total() > 200
    assert user.whole_share() >= 0.99, f"{stacks.log}{user.truncated()}"
    return user


def test_frameless_leaves_and_inlined_calls(program):
    stacks = record_shape(program, "calls")
    assert stacks.containing("main.leaf")
    assert stacks.containing("main.leaf") == stacks.containing(*MAIN, *CALLS)


def test_vdso_calls_on_the_system_stack(program):
    stacks = record_shape(program, "clock")
    inside = stacks.where(lambda stack: "time.now" in stack[:-1])
    assert inside.containing(*MAIN, "main.clock").total() > stacks.total() / 3, stacks


def test_system_stack_leads_back_to_the_goroutine(program):
    stacks = record_shape(program, "allocate")
    assert stacks.containing("runtime.systemstack").containing(*MAIN, "main.allocate"), stacks


def test_stack_growth_is_a_root(program):
    stacks = record_shape(program, "growStacks")
    growing = stacks.containing("runtime.newstack")
    assert growing
    assert {stack[1] for stack in growing} == {"runtime.morestack"}


def test_signal_handlers_lead_to_the_interrupted_goroutine(program):
    stacks = record_shape(program, "signals")
    assert stacks.containing("runtime.sigtramp").containing(*MAIN, "main.signals"), stacks


def test_vfork_leads_to_its_caller(program):
    stacks = record(program, "spawn", 0.05, flags=["-e", "tracepoint:sched_process_fork"])
    forking = stacks.containing("syscall.rawVforkSyscall")
    assert forking.containing(*MAIN, "main.spawn") == forking
    assert forking.total() > stacks.total() / 2, stacks


def test_c_called_from_go(program):
    stacks = record_shape(program, "intoC")
    in_c = stacks.where(lambda stack: "runtime.asmcgocall" in stack[:-1])
    assert in_c.containing(*MAIN, "main.intoC").total() > 0.6 * stacks.total(), stacks


def test_go_called_back_from_c(program):
    stacks = record_shape(program, "throughC")
    inside = (
        stacks.containing(*CALLS[1:]).containing("crosscall2").containing(*MAIN, "main.throughC")
    )
    assert inside.total() > 0.95 * stacks.containing("main.leaf").total() > 0, stacks
