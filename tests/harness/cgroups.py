"""Scratch cgroups, so that a test samples only what it started."""

import contextlib
import errno
import os
import re
import signal
import tempfile
from pathlib import Path

from .needs import missing, need_root
from .processes import wait_for

RUNNER = "test-runner"


def _find_mount():
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, path, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(path)
    return None


def mount_point():
    """Where cgroup v2 is mounted."""
    return _find_mount() or missing("cgroup v2 is not mounted")


def _own_folder():
    name = re.search(r"^0::/(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[1]
    return mount_point() / name


@contextlib.contextmanager
def confined():
    """Runs this process in a cgroup of its own, and puts the `Cgroup`s that it makes beside that.

    smolder's events sit on the smallest cgroup that holds all of a target. So they see nothing
    that this process did not start, even if a target moves from one of these cgroups to another.
    """
    mount = _find_mount()
    if not mount or not os.access(mount, os.W_OK):
        yield
        return
    before = _own_folder()
    with Cgroup(_new_folder(mount)) as outer:
        outer.child(RUNNER).add(os.getpid())
        try:
            yield
        finally:
            (before / "cgroup.procs").write_text(str(os.getpid()))


def _new_folder(parent=None):
    if not parent:
        own = _own_folder()
        parent = own.parent if own.name == RUNNER else mount_point()
    return Path(tempfile.mkdtemp(prefix="smolder-test-", dir=parent))


class Cgroup:
    """A new cgroup v2. Leaving `with` kills what runs in and below it, and removes it.

    `path` is its folder, and `name` its spelling in /proc/PID/cgroup.
    """

    def __init__(self, path=None):
        need_root()
        self.path = path or _new_folder()
        self.path.chmod(0o755)
        self.name = f"/{self.path.relative_to(mount_point())}"

    def __str__(self):
        return str(self.path)

    def child(self, name):
        """Makes a cgroup below this one; `name` may have several levels."""
        (self.path / name).mkdir(parents=True)
        return Cgroup(self.path / name)

    def add(self, pid):
        (self.path / "cgroup.procs").write_text(str(pid))

    def wrap(self, argv):
        """A command line that runs `argv` in this cgroup, under the same pid."""
        script = 'echo $$ >"$0" && exec "$@"'
        return ["/bin/sh", "-c", script, str(self.path / "cgroup.procs"), *map(str, argv)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for folder, _, _ in os.walk(self.path, topdown=False):
            wait_for(lambda folder=folder: _kill_and_remove(Path(folder)), f"{folder} to empty")


def _kill_and_remove(folder):
    # Members in another pid namespace are listed as 0, which to kill() means our own group.
    for pid in filter(None, map(int, (folder / "cgroup.procs").read_text().split())):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    try:
        folder.rmdir()
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True
