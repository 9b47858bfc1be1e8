"""A recording that lasts for a block of a test."""

import contextlib
import signal

from .paths import SMOLDER


@contextlib.contextmanager
def recorder(spawn, path, *flags):
    """Yields the `Process` once it samples. When the block ends, it has written `path`."""
    process = spawn([SMOLDER, "record", *flags, "-o", path])
    process.wait_for_output("recording until interrupted")
    yield process
    assert process.stop(signal.SIGINT) == 0, process.output()
