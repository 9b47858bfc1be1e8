"""Fixtures for every test, the unit tests' collection, and the run's closing line."""

import contextlib

import pytest

pytest.register_assert_rewrite("harness")

from harness import cgroups, processes, unit  # noqa: E402


@pytest.fixture
def spawn():
    """spawn(argv, **popen_options) starts a `Process` that is ended when the test is."""
    with contextlib.ExitStack() as stack:
        yield lambda argv, **options: stack.enter_context(processes.Process(argv, **options))


@pytest.fixture
def cgroup():
    """An empty `Cgroup`, removed with whatever runs in it when the test ends."""
    with cgroups.Cgroup() as group:
        yield group


def pytest_collect_file(file_path, parent):
    if file_path.match("tests/unit/test_*.c"):
        return unit.UnitProgram.from_parent(parent, path=file_path)
    return None


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput") or config.option.collectonly:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

    reporter.write_line(
        f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} failed, "
        f"{count('skipped', 'xfailed')} skipped"
    )
