"""The versions of Node that tests run, and the recording of one that is running."""

import re
import signal
import tempfile
from pathlib import Path

import pytest

from . import tools
from .needs import need_bpf, need_tool
from .paths import SMOLDER
from .processes import Process, run, wait_for
from .stacks import parse_jsonl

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


def record_running(process, seconds=0.15):
    """Records so much of its CPU time. It outlives the recording, however slow that is."""
    need_bpf()
    process.wait_for_output("ready")
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as output:
        argv = [SMOLDER, "record", "-F", "1999", "-o", output.name, "-p", process.pid]
        with Process(argv) as recorder:
            recorder.wait_for_output("recording until")
            end = process.cpu_seconds() + seconds
            wait_for(lambda: process.cpu_seconds() >= end, "it to run", interval=0.01)
            assert recorder.stop(signal.SIGINT) == 0
            return parse_jsonl(Path(output.name).read_text()), recorder.output()
