"""What a test needs of the machine. Without it the test is skipped, or fails under CI=true."""

import os
import shutil
from pathlib import Path

import pytest


def missing(reason):
    """Ends a test that this machine cannot run. CI must be able to run them all.

    For what no set-up can provide, such as a hardware PMU, call pytest.skip instead.
    """
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}; CI may not skip this test", pytrace=False)
    pytest.skip(reason)


def need_tool(name, package=None):
    """Returns the path of a program. `package` is Debian's name for it, where that differs."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if path is None:
        missing(f"{name} is not installed (apt-get install {package or name})")
    return path


def need_root():
    if os.geteuid() != 0:
        missing("this test needs root (sudo make test)")


def need_bpf():
    need_root()
    if not Path("/sys/kernel/btf/vmlinux").exists():
        missing("this kernel has no BTF")
