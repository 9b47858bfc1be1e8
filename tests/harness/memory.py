"""Recording the workloads of tests/workloads/memory/, which wait for a byte of input."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from .needs import need_bpf, need_tool
from .paths import BUILD, SMOLDER
from .processes import Process, run
from .product import record
from .stacks import parse_folded
from .workloads import workload

MIB = 1 << 20
# 1,024 samples, so that 15% is five standard deviations.
LEAKED = pytest.approx(512 * MIB, rel=0.15)
LIBRARY = BUILD / "libsmolder-heap.so"
CALLS = ("by_calloc", "by_realloc", "by_alignment", "by_mmap")


def program(*flags, **options):
    return workload("memory/leak.c", "-pthread", *flags, **options)


def go_build(source, folder, *flags, name="hoard"):
    argv = [need_tool("go", "golang-go"), "build", *flags, "-o", folder / name, source]
    run(argv, env={**os.environ, "CGO_ENABLED": "0"})
    return folder / name


def go_in_use(profile):
    """The bytes of hoard.go's two keepers, in the heap profile that it wrote."""
    table = run([need_tool("go", "golang-go"), "tool", "pprof", "-top", "-unit=B", profile]).stdout
    return {
        name: int(re.search(rf"(\d+)B +\S+ +{name}$", table, re.MULTILINE)[1])
        for name in ("main.most", "main.some")
    }


def under(stacks, function):
    """The bytes of the stacks that hold a function, in whatever language."""
    name = re.compile(rf"(leak::)?{function}\b")
    return stacks.where(lambda stack: any(map(name.match, stack[1:]))).total()


def of_command(event, *command, flags=(), **options):
    return record(*command, flags=["-e", event, *flags], stdin=subprocess.DEVNULL, **options)


def release(process):
    process.stdin.write(b"x")
    process.stdin.flush()
    process.wait_for_output("done", timeout=600)


def stop_after_leaks(agent, cgroup):
    """Stops the agent while one process holds pages, and another blocks that it has sampled."""
    options = {"stdin": subprocess.PIPE, "cgroup": cgroup}
    with (
        Process([program(), "pages"], **options) as pages,
        Process(["env", f"LD_PRELOAD={LIBRARY}", program(), "calls"], **options) as calls,
    ):
        release(pages)
        release(calls)
        assert agent.stop() == 0


def of_held_command(event, *command):
    """Ends the recording once the work is done, while the command still runs."""
    need_bpf()
    with tempfile.NamedTemporaryFile("r", suffix=".folded") as output:
        argv = [SMOLDER, "record", "-e", event, "-o", output.name, "--", *command]
        with Process(argv, stdin=subprocess.PIPE) as recorder:
            release(recorder)
            recorder.stop(signal.SIGTERM)
            stacks = parse_folded(Path(output.name).read_text())
            stacks.log = recorder.output()
    return stacks


def anonymous_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1])


def of_running(event, *command, **options):
    """Records with -p from before the work until after it. `anonymous` is the kernel's count."""
    need_bpf()
    with (
        Process(command, stdin=subprocess.PIPE, **options) as process,
        tempfile.NamedTemporaryFile("r", suffix=".folded") as output,
    ):
        process.wait_for_output("ready")
        argv = [SMOLDER, "record", "-e", event, "-p", process.pid, "-o", output.name]
        with Process(argv) as recorder:
            recorder.wait_for_output("recording until")
            release(process)
            assert recorder.stop(signal.SIGINT) == 0, recorder.output()
            stacks = parse_folded(Path(output.name).read_text())
            stacks.log, stacks.anonymous = recorder.output(), anonymous_bytes(process)
        process.stdin.close()
        assert process.wait() == 0, process.output()
    return stacks
