"""A real single-file .NET program on arm64, with no flag. No SDK for that CPU can be installed."""

import pytest
from recording import FEW, RATE

from harness import tools
from harness.dotnets import ENV
from harness.scripts import Script
from harness.stacks import parse_jsonl

pytestmark = [pytest.mark.runtimes, pytest.mark.guests("aarch64-*")]

PACKAGE = "@azure/mcp-linux-arm64"


def test_a_program_that_starts_has_whole_and_named_stacks(guest):
    program = tools.npm(f"{PACKAGE}@2.0.5", "--force") / PACKAGE / "dist/azmcp"
    argv = [guest.smolder, "record", *RATE, "-o", "-", "--format", "jsonl", "--"]
    samples = parse_jsonl(guest.run([*argv, *ENV, program, "--version"]).stdout)
    stacks = Script("dotnet", program, (), ()).chains(samples)
    main = stacks.containing("Azure.Mcp.Server.Program::<Main>", "Azure.Mcp.Server.Program::Main")
    assert main.total() >= FEW, stacks
    for flaw in ("[truncated]", "[unknown .NET]"):
        assert stacks.containing(flaw).total() <= 0.02 * stacks.total(), stacks.containing(flaw)
