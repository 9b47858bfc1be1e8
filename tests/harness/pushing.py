"""A small recorded store, and agents that push it."""

import contextlib
import os
import shutil
from collections import Counter

import pytest

from .agent import Agent
from .cgroups import Cgroup
from .processes import run
from .product import smolder
from .stacks import parse_jsonl
from .workloads import workload

# Nothing that a test pushes may leave through the machine's own proxy.
ENVIRONMENT = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}


def burn(cgroup, seconds):
    run(cgroup.wrap([workload("three_shares.c"), seconds]))


def stored_samples(data_dir):
    output = ["-o", "-", "--format", "jsonl"]
    return parse_jsonl(smolder("query", "--data-dir", data_dir, "--from=-1h", *output).stdout)


def names_of(sample):
    return tuple(frame["name"] for frame in sample["stack"]) or ("[truncated]",)


def stored_stacks(data_dir):
    """As Receiver.stacks() should be in the end."""
    counts = Counter()
    for sample in stored_samples(data_dir):
        counts[names_of(sample)] += sample["count"]
    return counts


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """A data folder, not to be changed, with at least three windows of three_shares."""
    folder = tmp_path_factory.mktemp("history") / "data"
    with Cgroup() as cgroup:
        for _ in range(3):
            with Agent(cgroup, folder, "-F", "997", "--label", "host=h1") as agent:
                burn(cgroup, 0.4)
                assert agent.stop() == 0
    return folder


@contextlib.contextmanager
def pushing(history, data_dir, *flags, environment=None, **options):
    """An `Agent` with nothing to sample, on `data_dir`, which starts as a copy of `history`."""
    if not data_dir.exists():
        shutil.copytree(history, data_dir)
    env = ENVIRONMENT | (environment or {})
    with Cgroup() as cgroup, Agent(cgroup, data_dir, *flags, env=env, **options) as agent:
        yield agent
