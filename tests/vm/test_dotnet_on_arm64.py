"""A real single-file .NET program on arm64, with no flag. No SDK for that CPU can be installed."""

import pytest
from recording import FEW

from harness import tools
from harness.dotnets import ENV
from harness.scripts import Script
from harness.stacks import parse_jsonl

pytestmark = [pytest.mark.runtimes, pytest.mark.guests("aarch64-*")]

PACKAGE = "@azure/mcp-linux-arm64"


def test_a_program_that_starts_has_whole_and_named_stacks(guest):
    program = tools.npm(f"{PACKAGE}@2.0.5", "--force") / PACKAGE / "dist/azmcp"
    argv = [guest.smolder, "record", "-F", "49", "-o", "-", "--format", "jsonl", "--"]
    samples = parse_jsonl(guest.run([*argv, *ENV, program, "--version"]).stdout)
    script = Script("dotnet", program, (), ())
    own = [each for each in samples if each["tid"] == each["pid"]]
    start = next(at for at, each in enumerate(own) if script.frames([each]))
    stacks = script.chains(own[start:])
    rooted = stacks.where(lambda stack: any("::Main" in name for name in stack[1:3]))
    assert rooted.total() >= max(FEW, 0.95 * stacks.total()), stacks
    assert stacks.containing("[unknown .NET]").total() <= 0.02 * stacks.total(), stacks
