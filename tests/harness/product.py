"""Running the smolder that was built."""

import os
import tempfile
from pathlib import Path

from .needs import need_bpf
from .paths import SMOLDER
from .processes import Process, run
from .stacks import parse_folded, parse_jsonl

# Or after `sudo make test`, smolder would run commands as a user who cannot write tests' folders.
for _name in ("SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_COMMAND"):
    os.environ.pop(_name, None)


def smolder(*arguments, **options):
    """Runs build/smolder to its end. Options are those of `run`, such as status=2."""
    return run([SMOLDER, *arguments], **options)


def _record(format_name, command, flags, options):
    need_bpf()
    target = ["--", *command] if command else []
    return smolder("record", *flags, "-o", "-", "--format", format_name, *target, **options)


def record(*command, flags=(), **options):
    """Records a command and returns its `Stacks`. Without one, `flags` must name the target."""
    result = _record("folded", command, flags, options)
    stacks = parse_folded(result.stdout)
    stacks.log = result.stderr
    return stacks


def record_samples(*command, flags=(), **options):
    """As `record`, but returns the objects of the jsonl output."""
    return parse_jsonl(_record("jsonl", command, flags, options).stdout)


def record_released(process, *, flags=("-F", "999")):
    """The samples of a `Process` that waits for the end of its input, from then until it exits."""
    need_bpf()
    with tempfile.NamedTemporaryFile("r", suffix=".jsonl") as output:
        with Process([SMOLDER, "record", *flags, "-p", process.pid, "-o", output.name]) as recorder:
            recorder.wait_for_output("recording until")
            process.stdin.close()
            assert process.wait() == 0, process.output()
            assert recorder.wait() == 0, recorder.output()
        return parse_jsonl(Path(output.name).read_text())
