"""Code that is in no file: generated with no frame pointer, or moved there by its program."""

import platform
import re
import shutil

import pytest

from harness import WORKLOADS, jdks, need_tool, record, tools, workload
from harness.jits import toy

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is read as x86-64")

JIT = "[jit]_[j]"
MOVED = ("main", "outer", "middle", "inner")


def nearly_all(part, whole):
    return whole.total() > 100 and part.total() >= 0.98 * whole.total()


def record_fast(*command):
    return record(*command, flags=["-F", "2000"]).user()


def test_a_frameless_function_keeps_its_caller():
    stacks = record_fast(*toy("frameless load a 0 run a 0 500")).containing(JIT)
    assert stacks.total() > 100, stacks
    assert not stacks.truncated(), stacks
    assert stacks == stacks.containing("run_a", JIT).containing("main")
    assert stacks.ending(JIT) and stacks.ending(JIT, "called_back")


def test_luajit_traces():
    stacks = record_fast(need_tool("luajit"), WORKLOADS / "traces.lua", 0.5)
    traces = stacks.containing(JIT)
    assert nearly_all(traces.containing("lua_pcall"), traces), traces.truncated()
    assert not traces.containing(JIT, JIT)
    # A coroutine is resumed by the interpreter, and has a frame of its own.
    assert len({stack.index(JIT) for stack in traces.containing("lua_pcall")}) == 2, traces


def test_pypy_traces():
    traces = record_fast(need_tool("pypy3"), WORKLOADS / "traces.py", 0.5).containing(JIT)
    assert nearly_all(traces.containing("pypy_main_startup"), traces), traces.truncated()


@pytest.mark.extra
def test_numba():
    python = tools.pypi("numba==0.68.1") / "bin/python"
    stacks = record(python, WORKLOADS / "traces.py", 0.4, "numba")
    kernels = stacks.user().containing(JIT)
    called = kernels.where(lambda stack: any(name.startswith("simulate") for name in stack))
    assert nearly_all(called - called.truncated(), kernels), kernels
    assert "-X perf" not in stacks.log


@pytest.mark.parametrize(
    ("program", "name"), [("luajit", "LuaJIT.*-jp"), ("pypy3", "PyPy.*vmprof"), ("lua5.4", "Lua ")]
)
def test_a_runtime_that_is_not_walked_is_named(program, name):
    script = WORKLOADS / ("traces.py" if program == "pypy3" else "traces.lua")
    log = record(need_tool(program), script, 0.1).log
    assert len(re.findall(f"the functions that {name}", log)) == 1, log
    assert "has no name" not in log


def test_a_process_that_writes_a_map_gets_no_advice(tmp_path):
    shutil.copy(toy("")[0], tmp_path / "beam.smp")
    script = ["load", "a", "0", "run", "a", "0", "200"]
    assert "+JPperf" in record(tmp_path / "beam.smp", *script).log
    stacks = record(
        tmp_path / "beam.smp", *script[:3], "dump", "monotonic", *script[3:], cwd=tmp_path
    )
    assert stacks.containing(JIT)
    assert "has no name" not in stacks.log


def test_a_jvm_that_has_yet_to_be_read_gets_no_advice():
    never_started = jdks.jdk() / "lib/server/libjvm.so"
    stacks = record("env", f"LD_PRELOAD={never_started}", *toy("load a 0 run a 0 300"))
    assert stacks.containing(JIT).total() > 100
    assert "Java" not in stacks.log


def test_moved_code_keeps_its_names_and_rules():
    stacks = record(workload("moved_code.c"), "copy", 0.5).user()
    assert not stacks.containing(JIT), stacks
    assert stacks.ending(*MOVED).total() > stacks.total() / 2, stacks
    assert not stacks.truncated(), stacks


def test_code_that_moved_before_the_recording(spawn):
    target = spawn([workload("moved_code.c"), "copy", 60])
    target.wait_for_output("moved")
    stacks = record(flags=["-F", "2000", "-d", "500ms", "-p", target.pid]).user()
    assert stacks.ending(*MOVED) and not stacks.containing(JIT), stacks


def test_code_that_differs_from_the_file_is_not_named_by_it():
    stacks = record(workload("moved_code.c"), "patch", 0.5).user()
    assert not stacks.containing("inner"), stacks
    assert stacks.ending("main", JIT, JIT, JIT).total() > stacks.total() / 2, stacks


def test_a_file_mapped_over_generated_code_is_walked_in_the_kernel():
    stacks = record(workload("moved_code.c"), "remap", 1)
    assert stacks.containing("main").ending("inner").total() > stacks.total() / 2, stacks
    assert float(re.search(r"([\d.]+)% walked in the kernel", stacks.log)[1]) > 10, stacks.log


@pytest.mark.runtimes
def test_node_on_large_pages():
    node = tools.npm("node@22.24.0") / "node/bin/node"
    stacks = record(node, "--use-largepages=on", WORKLOADS / "jit_split.js", 0.3)
    working = stacks.user().where(lambda stack: any(name.startswith("heavy") for name in stack))
    assert nearly_all(working.containing("v8::Object::CallAsFunction"), working), working
