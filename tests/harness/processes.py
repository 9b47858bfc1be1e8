"""Running programs, in the foreground and the background, and waiting for conditions."""

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path


def run(argv, *, status=0, timeout=300, text=True, **options):
    """Runs a program to its end and returns the CompletedProcess, with both outputs captured.

    It must exit with `status`; None accepts any. Other options go to subprocess.run.
    """
    argv = [str(argument) for argument in argv]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if text:
        options.update(encoding="utf-8", errors="surrogateescape")
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    return expect_status(subprocess.run(argv, timeout=timeout, check=False, **options), status)


def expect_status(result, status):
    if status is not None and result.returncode != status:
        tails = [str(output or "")[-4000:] for output in (result.stdout, result.stderr)]
        raise AssertionError(
            f"{shlex.join(result.args)} exited with {result.returncode}, not {status}\n"
            + "\n".join(tails)
        )
    return result


def wait_for(condition, what="the condition", *, timeout=60, interval=0.05):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


def free_port():
    """A TCP port on the loopback address that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, *, timeout=60):
    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(accepts, f"a listener on port {port}", timeout=timeout)


class Process(subprocess.Popen):
    """A background program in its own process group, which is killed on leaving `with`.

    Its standard output and error, unless redirected, are kept together for `output()`.
    With `cgroup`, a Cgroup, it runs there.
    """

    def __init__(self, argv, *, cgroup=None, **options):
        argv = [str(argument) for argument in argv]
        self._log = tempfile.NamedTemporaryFile("ab", prefix="smolder-log-")  # noqa: SIM115
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("stdout", self._log)
        options.setdefault("stderr", self._log)
        super().__init__(cgroup.wrap(argv) if cgroup else argv, start_new_session=True, **options)

    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def wait_for_output(self, text, *, timeout=60):
        """Waits until the program has printed `text`, and returns all that it printed."""

        def printed():
            ended = self.poll() is not None
            found = text in self.output()
            assert found or not ended, f"exited with {self.returncode}:\n{self.output()}"
            return found

        wait_for(printed, f"{self.args[0]} to print {text!r}", timeout=timeout)
        return self.output()

    def cpu_seconds(self):
        """User and system time so far, for waits that must not depend on the machine's load."""
        fields = Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def stop(self, signum=signal.SIGTERM, *, timeout=60):
        """Sends a signal and returns the exit status."""
        self.send_signal(signum)
        return self.wait(timeout)

    def __exit__(self, *exception):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(*exception)
        self._log.close()
