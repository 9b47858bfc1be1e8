"""Each layout of Go's table gives whole stacks with inlined frames, or is said to be unknown."""

import os
import shutil

import pytest

from harness import BUILD, WORKLOADS, need_tool, record, run, smolder, tools
from harness.cache import cached
from harness.needs import need_bpf

SOURCE = WORKLOADS / "goshapes/main.go"
MAIN = ("runtime.goexit", "runtime.main", "main.main", "main.run")
CALLS = ("main.calls", "main.outer", "main.inner_[i]", "main.leaf")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "GOROOT"}


def built_by(go, **settings):
    environment = {**ENVIRONMENT, "CGO_ENABLED": "0", **settings}

    def build(folder):
        argv = [go, "build", "-ldflags=-s -w", "-o", folder / "goshapes", SOURCE]
        run(argv, cwd=folder, env=environment, timeout=600)

    key = [run([go, "version"], env=environment).stdout, SOURCE.read_bytes()]
    return cached(BUILD / "workloads", "goshapes", key, build) / "goshapes"


@pytest.fixture(
    scope="module",
    params=[
        *(pytest.param(version, marks=pytest.mark.extra) for version in ("1.13", "1.27")),
        *(pytest.param(f"1.{minor}", marks=pytest.mark.runtimes) for minor in (15, 16, 17)),
    ],
)
def program(request):
    if request.param == "1.27":
        return built_by(tools.recent_go(), GOTOOLCHAIN="go1.27.0")
    return built_by(tools.conda(f"go-nocgo={request.param}") / "bin/go", GOENV="off", GOFLAGS="")


def test_inlined_calls(program):
    stacks = record(program, "calls", 0.2, flags=["-F", "2000"])
    assert stacks.containing("main.leaf")
    assert stacks.containing("main.leaf") == stacks.containing(*MAIN, *CALLS)
    assert "go_layout_unknown" not in stacks.log


@pytest.mark.parametrize("shape", ["clock", "growStacks", "signals"])
def test_stacks_that_switch_are_whole(program, shape):
    stacks = record(program, shape, 0.2, flags=["-F", "2000"])
    assert stacks.user().total() > 200
    assert stacks.user().whole_share() >= 0.99, f"{stacks.log}{stacks.user().truncated()}"


def test_the_system_stack(program):
    stacks = record(program, "allocate", 0.3, flags=["-F", "2000"]).user()
    assert stacks.containing("runtime.systemstack").containing(*MAIN, "main.allocate"), stacks
    marking = stacks.containing("runtime.gcBgMarkWorker.func2")
    assert marking.truncated().total() <= 0.01 * stacks.total(), marking


def test_an_unknown_layout_is_counted_and_said(tmp_path):
    app = shutil.copy(built_by(need_tool("go", "golang-go")), tmp_path / "app")
    sections = run(["readelf", "-SW", app]).stdout.split()
    with open(app, "r+b") as file:
        file.seek(int(sections[sections.index(".gopclntab") + 3], 16))
        file.write(b"\xe0")
    # The runtime refuses such a table too, but not before it has been sampled.
    loop = f"for i in $(seq 100); do {app} 2>/dev/null; done; true"
    assert "1 go_layout_unknown" in record("sh", "-c", loop, flags=["-F", "5000"]).log


@pytest.mark.extra
def test_the_compiler_takes_our_profile(tmp_path):
    need_bpf()
    go, profile = tools.recent_go(), tmp_path / "default.pgo"
    smolder("record", "--format=pprof", "-o", profile, "--", built_by(go), "calls", 0.2)
    lines = run([go, "tool", "preprofile", "-i", profile], env=ENVIRONMENT).stdout.split("\n")
    # An edge is a caller, a callee, and the call's distance from the caller's first line.
    edges = {
        (a, b, rest.split()[0])
        for a, b, rest in zip(*(lines[i::3] for i in (1, 2, 3)), strict=False)
    }
    assert {("main.outer", "main.inner", "1"), ("main.inner", "main.leaf", "1")} <= edges
