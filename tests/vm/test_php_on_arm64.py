"""Debian's stock PHP on arm64, with no flag."""

import shlex

import pytest
from recording import RATE

from harness import debian
from harness.phps import MODES, SHAPES, SPIN
from harness.stacks import parse_jsonl

pytestmark = pytest.mark.guests("aarch64-*")

PACKAGES = ["php8.2-cli", "php8.2-opcache", "libargon2-1", "libicu72", "libsodium23", "libxml2"]
ROUNDS = {"plain": 100, "tracing": 1500}
SECONDS = 2


def record_all(guest):
    """The samples of each mode. They share a recording, as smolder takes seconds to start."""
    root = debian.unpacked(*PACKAGES, cpu=guest.cpu)
    php = ["env", f"LD_LIBRARY_PATH={root}/usr/lib/{guest.cpu}-linux-gnu", root / "usr/bin/php8.2"]
    php += ["-n", f"-dzend_extension={next(root.glob('usr/lib/php/*/opcache.so'))}"]
    split = [SHAPES.path, "split"]
    commands = [[*php, *MODES[mode], *split, count, SECONDS] for mode, count in ROUNDS.items()]
    script = " && ".join(f"{shlex.join(map(str, command))} >&2" for command in commands)
    flags = [*RATE, "-o", "-", "--format", "jsonl"]
    samples = parse_jsonl(
        guest.run([guest.smolder, "record", *flags, "--", "sh", "-c", script]).stdout
    )
    pids = dict.fromkeys(each["pid"] for each in samples if SPIN in SHAPES.chain(each))
    return [[each for each in samples if each["pid"] == pid] for pid in pids]


def is_compiling(sample):
    return any(frame.get("module", "").endswith("opcache.so") for frame in sample["stack"])


def test_a_known_call_tree_has_its_shares_with_and_without_the_jit(guest):
    for mode, recorded in zip(ROUNDS, record_all(guest), strict=True):
        samples = SHAPES.busy(recorded, SPIN)
        # Emulated, the JIT's own work is a tenth of the time, and no part of the split.
        SHAPES.assert_split([each for each in samples if not is_compiling(each)])
        stacks = SHAPES.chains(samples, "php_execute_script", "[compiled PHP]")
        whole = stacks.where(lambda stack: stack[1:3] == ("php_execute_script", "shapes.php"))
        assert whole.total() >= 0.98 * len(samples), stacks
        compiled = stacks.containing(SPIN, "[compiled PHP]").total()
        assert compiled > len(samples) / 2 if mode == "tracing" else not compiled, stacks
