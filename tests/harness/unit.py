"""Each g_test case of tests/unit/test_*.c as a pytest item, run from its sanitized program."""

import os
import re

import pytest

from .needs import missing
from .paths import BUILD, ROOT
from .processes import run

# GLib's slice allocator would hide leaks and overruns from ASan.
ENVIRONMENT = {"G_SLICE": "always-malloc", "UBSAN_OPTIONS": "print_stacktrace=1"}


def _run(program, *arguments):
    if not program.exists():
        pytest.fail(f"{program} is not built (make unit)", pytrace=False)
    return run([program, *arguments], status=None, cwd=ROOT, env={**ENVIRONMENT, **os.environ})


class UnitProgram(pytest.File):
    def collect(self):
        program = BUILD / "unit" / self.path.stem
        if not program.exists():
            # Reported only if selected, so that other suites need no unit build.
            yield UnitCase.from_parent(self, name="/", program=program)
            return
        listing = _run(program, "-l")
        names = re.findall(r"^(?:# )?(/.+)$", listing.stdout, re.MULTILINE)
        if listing.returncode != 0 or not names:
            raise self.CollectError(f"{program} lists no tests\n{listing.stderr}")
        for name in names:
            if "/subprocess" not in name:
                yield UnitCase.from_parent(self, name=name, program=program)


class UnitCase(pytest.Item):
    def __init__(self, *, program, **options):
        super().__init__(**options)
        self.program = program

    def runtest(self):
        result = _run(self.program, "-p", self.name)
        verdict = re.search(rf"^ok \d+ {re.escape(self.name)}( # SKIP.*)?$", result.stdout, re.M)
        if result.returncode not in (0, 77) or not verdict:
            pytest.fail(result.stdout + result.stderr, pytrace=False)
        if verdict[1]:
            reason = verdict[1].removeprefix(" # SKIP").strip()
            # A set-up can provide a tool, a file or root, but not another CPU or kernel.
            (missing if re.search(r"is missing$|\broot\b", reason) else pytest.skip)(reason)

    def repr_failure(self, excinfo):
        return str(excinfo.value)

    def reportinfo(self):
        return self.path, 0, self.name
