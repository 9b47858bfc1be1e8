"""mover.py PUBLIC SECRET: moves between two cgroups ten times, with a function for each."""

import sys
import time
from pathlib import Path


def spin():
    end = time.process_time() + 0.08
    while time.process_time() < end:
        sum(range(1000))


def in_public():
    spin()


def in_secret():
    spin()


for _ in range(10):
    for cgroup, work in zip(sys.argv[1:], (in_public, in_secret), strict=True):
        Path(cgroup, "cgroup.procs").write_text("0")
        work()
