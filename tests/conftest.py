"""Fixtures for every test, the unit tests' collection, and the run's closing line."""

import contextlib
import fnmatch

import pytest

pytest.register_assert_rewrite("harness")

from harness import cgroups, guests, processes, unit  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _no_shared_cache():
    """Fixtures that outlast a test get no cache at all."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SMOLDER_CACHE_DIR", "")
        yield


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """smolder's cache, which starts empty in each test."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SMOLDER_CACHE_DIR", str(folder))
    return folder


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


@pytest.fixture(scope="session")
def _booted():
    running = {}
    yield running
    for machine in running.values():
        machine.close()


@pytest.fixture
def guest(guest_name, _booted):
    """A `Guest`, which tests share: put back what you change, or boot one of your own.

    A test that takes `guest` or `guest_name` runs once for each guest, or for those that match
    a pattern of its mark, as in @pytest.mark.guests("x86_64-*").
    """
    for name, machine in list(_booted.items()):
        if name != guest_name or not machine.alive():
            _booted.pop(name).close()
    if not _booted:
        # A page cannot be read while it joins or leaves a huge one, which emulation makes slow.
        options = "transparent_hugepage=never" if guest_name.startswith("aarch64") else ""
        # Three CPUs are the fewest whose online list can have a gap.
        _booted[guest_name] = guests.Guest(guest_name, cpus=3, kernel_options=options)
    return _booted[guest_name]


def pytest_addoption(parser):
    parser.addoption("--guests", default="*", help="the guests to boot: names or patterns")


def _guests_matching(patterns):
    return [name for name in guests.KERNELS if any(fnmatch.fnmatch(name, p) for p in patterns)]


def pytest_configure(config):
    for pattern in config.option.guests.split():
        if not _guests_matching([pattern]):
            raise pytest.UsageError(f"no guest {pattern}; there are {', '.join(guests.KERNELS)}")
    confinement = contextlib.ExitStack()
    confinement.enter_context(cgroups.confined())
    config.add_cleanup(confinement.close)


def pytest_generate_tests(metafunc):
    if "guest_name" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("guests")
        names = _guests_matching(mark.args if mark else ["*"])
        metafunc.parametrize("guest_name", [pytest.param(n, marks=pytest.mark.vm) for n in names])


def _guest_of(item):
    return item.callspec.params.get("guest_name", "") if hasattr(item, "callspec") else ""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keeps the tests of one guest, or else of one file, on one worker, to share their set-up."""
    chosen = ["", *_guests_matching(config.option.guests.split())]
    items[:] = sorted((item for item in items if _guest_of(item) in chosen), key=_guest_of)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_guest_of(item) or item.path.stem))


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
