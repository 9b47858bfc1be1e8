"""What the tests of interpreters share. A workload says "held" if HOLD is set, and then waits."""

import contextlib
import os
import subprocess
from collections import Counter

from .needs import need_root, need_tool
from .processes import Process, run, wait_for
from .product import record_released, record_samples
from .stacks import Stacks, assert_share


class Script:
    """A workload whose frames are of `kind`, and whose lines are marked by comments."""

    def __init__(self, kind, path, split_root, split_leaves):
        self.kind, self.path = kind, path
        self.split_root, self.split_leaves = split_root, split_leaves

    def line_of(self, comment):
        lines = self.path.read_text().splitlines()
        marks = (f"# {comment}", f"// {comment}", f"% {comment}")
        return next(number for number, line in enumerate(lines, 1) if line.endswith(marks))

    @contextlib.contextmanager
    def held(self, interpreter, *arguments):
        """A process that starts its work when its input is closed."""
        environment = {**os.environ, "HOLD": "1"}
        command = [*interpreter, self.path, *arguments]
        with Process(command, stdin=subprocess.PIPE, env=environment) as process:
            process.wait_for_output("held")
            yield process

    def sample(self, interpreter, *arguments):
        with self.held(interpreter, *arguments) as process:
            return record_released(process)

    def sample_in_container(self, spawn, folder, interpreter, *arguments):
        """Of a process that has its own pids and its own view of the files, and runs already."""
        need_root()
        script = f'mount -t tmpfs none {folder} && cp {self.path} {folder} && exec "$@"'
        unshare = [need_tool("unshare", "util-linux"), "--pid", "--mount-proc", "--kill-child"]
        command = [*interpreter, folder / self.path.name, *arguments]
        outer = spawn([*unshare, "sh", "-c", script, "sh", *command])
        outer.wait_for_output("ready")
        return self.sample_child(outer)

    def sample_child(self, outer):
        """Of the one child of a process, for as long as it takes to get enough."""
        pid = run(["cat", f"/proc/{outer.pid}/task/{outer.pid}/children"]).stdout.strip()
        seconds = iter([1, 4, 16])

        def enough():
            samples = record_samples(flags=["-p", pid, "-F", "999", "-d", f"{next(seconds)}s"])
            return samples if len(samples) > 200 else None

        return wait_for(enough)

    def frames(self, samples):
        return [frame for each in samples for frame in each["stack"] if frame["kind"] == self.kind]

    def chain(self, sample, natives=()):
        return tuple(
            frame["name"]
            for frame in sample["stack"]
            if frame["kind"] in (self.kind, "marker") or frame["name"] in natives
        )

    def chains(self, samples, *natives):
        """The script's frames, markers and these native frames, under a root for the process."""
        return Stacks(Counter((self.kind, *self.chain(each, natives)) for each in samples))

    def busy(self, samples, name):
        """Leaves out the interpreter's start and exit, which vary with the machine."""
        found = [at for at, each in enumerate(samples) if name in self.chain(each)]
        assert found, self.chains(samples)
        return samples[found[0] : found[-1]]

    def assert_chain(self, samples, *chain, natives=()):
        """While the chain's leaf is at work, 98% of the samples have that chain, or its start."""
        stacks = self.chains(self.busy(samples, chain[-1]), *natives)
        assert stacks[(self.kind, *chain)] >= max(50, 0.8 * stacks.total()), stacks
        right = stacks.where(lambda stack: len(stack) > 1 and stack[1:] == chain[: len(stack) - 1])
        assert right.total() >= 0.98 * stacks.total(), stacks

    def assert_split(self, samples):
        """Half, three tenths and a fifth of the samples have the three chains."""
        stacks = self.chains(samples)
        paths = [(self.kind, *self.split_root, *leaf) for leaf in self.split_leaves]
        # The callers take a little time of their own, and more on a busy machine.
        right = stacks.where(
            lambda stack: any(stack[: len(path)] == path[: max(len(stack), 3)] for path in paths)
        )
        assert stacks.total() >= 100, stacks
        assert right.total() >= 0.98 * stacks.total(), stacks
        assert sum(stacks[path] for path in paths) >= 0.95 * stacks.total(), stacks
        for path, share in zip(paths, (0.5, 0.3, 0.2), strict=True):
            assert_share(stacks[path], stacks, share, slack=0.02)

    def assert_brief(self, interpreter, runner, *arguments):
        """After a first one, processes of some milliseconds have their frames under `runner`."""
        loop = 'for i in $(seq 25); do "$@"; done'
        samples = record_samples("sh", "-c", loop, "sh", *interpreter, self.path, *arguments)
        first = next(each["pid"] for each in samples if self.frames([each]))
        running = [s for s in samples if any(f["name"].startswith(runner) for f in s["stack"])]
        stacks = self.chains(each for each in running if each["pid"] != first)
        spinning = stacks.containing(self.split_leaves[0][-1])
        assert spinning.total() >= max(50, 0.7 * stacks.total()), stacks
        assert not stacks.containing("[unknown]").total(), stacks
