"""The tool cache: what tests install from registries, kept under XDG_CACHE_HOME.

Each function installs on first use and is instant afterwards. Pin every version. A test that
calls one is marked `extra`, `runtimes` or `vm`.
"""

import os
import re
import shutil
import sys

from .cache import cached
from .needs import missing, need_tool
from .paths import CACHE
from .processes import run

INSTALL_SECONDS = 1800


def install(name, key, fill):
    """Returns the cache's folder for `key`, which fill(folder) fills the first time."""
    return cached(CACHE, re.sub(r"[^\w.]+", "-", name), key, fill)


def conda(*specs):
    """A conda-forge environment, as conda("python=3.13") / "bin/python"."""

    def fill(folder):
        if not shutil.which("micromamba"):
            missing("micromamba is not on PATH; it installs conda-forge's packages")
        folder.rmdir()
        argv = ["micromamba", "create", "-qy", "-p", folder, "--override-channels"]
        run([*argv, "-c", "conda-forge", *specs], timeout=INSTALL_SECONDS)

    return install(f"conda-{specs[0]}", specs, fill)


def npm(*specs):
    """A node_modules folder, as npm("eslint@9.39.1") / ".bin/eslint"."""

    def fill(folder):
        argv = [need_tool("npm"), "install", "--no-audit", "--no-fund", "--prefix", folder]
        run([*argv, *specs], timeout=INSTALL_SECONDS)

    return install(f"npm-{specs[0]}", specs, fill) / "node_modules"


def pypi(*specs):
    """A virtual environment, as pypi("ruff==0.14.0") / "bin/ruff"."""

    def fill(folder):
        run([sys.executable, "-m", "venv", folder])
        run([folder / "bin/pip", "install", "-q", *specs], timeout=INSTALL_SECONDS)

    return install(f"pypi-{specs[0]}", (sys.version, specs), fill)


def recent_go():
    """A `go` of 1.26 or later: the one on PATH, or else conda-forge's. Debian 12 has 1.19."""
    if path := shutil.which("go"):
        version = re.search(r"go1\.(\d+)", run([path, "version"]).stdout)
        if version and int(version[1]) >= 26:
            return path
    return conda("go-nocgo=1.26") / "bin/go"


def go(spec):
    """A program built by `go install`, as go("github.com/google/pprof@VERSION")."""

    def fill(folder):
        environment = {**os.environ, "GOBIN": str(folder)}
        run(
            [recent_go(), "install", spec],
            env=environment,
            timeout=INSTALL_SECONDS,
        )

    return next(install(f"go-{spec.rpartition('/')[2]}", spec, fill).iterdir())
