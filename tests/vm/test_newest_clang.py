"""A user's clang may be years ahead of ours, and their kernel years behind."""

import pytest
from recording import RATE

from harness import BUILD, missing, parse_folded

PROGRAM = BUILD / "newest-clang/smolder"


@pytest.mark.guests("x86_64-5.10")
def test_the_oldest_verifier_takes_the_newest_clangs_code(guest):
    if not PROGRAM.exists():
        missing(f"{PROGRAM} is not built (make test-vm builds it)")
    script = "def spin(): sum(i * i for i in range(300000))\nspin()"
    record = [PROGRAM, "record", *RATE, "-o", "-", "--format", "folded"]
    python = guest.run([*record, "--", "/usr/bin/python3", "-Sc", script])
    waits = guest.run([*record, "-e", "off-cpu", "--", "sleep", "0.1"])

    assert "spin" in python.stdout, python.stderr
    assert parse_folded(waits.stdout).containing("do_nanosleep_[k]"), waits.stderr
