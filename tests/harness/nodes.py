"""The versions of Node that tests run."""

import re

import pytest

from . import tools
from .needs import need_tool
from .processes import run

CONDA = ["20.20.2", "22.3.0", "22.22.3", "24.16.0", "25.8.2", "26.10.0"]
NEWEST = CONDA[-1]


def _conda(version):
    mark = pytest.mark.extra if version in (CONDA[0], NEWEST) else pytest.mark.runtimes
    return pytest.param(version, marks=mark)


VERSIONS = ["system", *map(_conda, CONDA)]


def major(program):
    return int(re.match(r"v(\d+)", run([program, "--version"]).stdout)[1])


def node(version):
    """The program for one of VERSIONS."""
    if version != "system":
        return tools.conda(f"nodejs={version}") / "bin/node"
    program = need_tool("node", "nodejs")
    if major(program) < 20:
        pytest.skip("the system's Node is older than 20")
    return program
