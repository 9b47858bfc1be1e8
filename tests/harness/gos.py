"""Go toolchains, and programs built with them. `from harness.gos import go` gives the fixture."""

import os

import pytest

from . import tools
from .cache import cached
from .needs import need_tool
from .paths import BUILD
from .processes import run

NEWEST = 27
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "GOROOT"}


def go_versions(*minors):
    """Parameters for `go`: the one on PATH, and these. CI runs the newest, and 1.19."""
    marks = {19: pytest.mark.extra, NEWEST: pytest.mark.extra}
    return ["default", *(pytest.param(n, marks=marks.get(n, pytest.mark.runtimes)) for n in minors)]


@pytest.fixture
def go(request):
    if request.param == "default":
        return need_tool("go", "golang-go")
    if request.param < 21:
        return tools.conda(f"go-nocgo=1.{request.param}") / "bin/go"
    settings = {**ENVIRONMENT, "GOTOOLCHAIN": f"go1.{request.param}.0"}
    return run([tools.recent_go(), "env", "GOROOT"], env=settings).stdout.strip() + "/bin/go"


def go_program(go, *sources, mode=None, arch=""):
    """A stripped program. With a build `mode`, it may use cgo. `arch` is Go's name for a CPU."""
    environment = {
        **ENVIRONMENT,
        "CGO_ENABLED": "1" if mode else "0",
        "GOARCH": arch,
        "GOENV": "off",
        "GOFLAGS": "",
    }
    name = sources[0].stem

    def build(folder):
        flags = [f"-buildmode={mode or 'exe'}", "-ldflags=-s -w", "-o", folder / name]
        run([go, "build", *flags, *sources], cwd=folder, env=environment, timeout=600)

    version = run([go, "version"], env=environment).stdout
    key = [version, mode, arch, [s.read_bytes() for s in sources]]
    return cached(BUILD / "workloads", name, key, build) / name
