"""Runs each libFuzzer target from its seeds. `make fuzz` builds them and sets the variables."""

import importlib
import os
import re
from pathlib import Path

import pytest

from harness import BUILD, ROOT, run
from harness.unit import ENVIRONMENT

SECONDS = int(os.environ.get("FUZZ_SECONDS", "10"))
TARGETS = os.environ.get("FUZZ_TARGETS", "").split() or sorted(
    path.stem.removeprefix("fuzz_") for path in Path(__file__).parent.glob("fuzz_*.c")
)


@pytest.mark.timeout(SECONDS + 600)
@pytest.mark.parametrize("name", TARGETS)
def test_no_input_crashes_hangs_or_leaks(name, tmp_path):
    importlib.import_module(f"seeds_{name}").write_seeds(tmp_path)
    assert any(tmp_path.iterdir()), "write_seeds wrote nothing"
    # What one run discovers is the next one's start.
    corpus = BUILD / "fuzz" / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    flags = [f"-max_total_time={SECONDS}", "-timeout=60", f"-artifact_prefix={corpus}-"]
    result = run(
        [BUILD / "fuzz" / f"fuzz_{name}", *flags, "-verbosity=0", "-print_final_stats=1"]
        + [corpus, tmp_path],
        status=None,
        timeout=SECONDS + 500,
        cwd=ROOT,
        env={**ENVIRONMENT, **os.environ},
    )
    if result.returncode != 0:
        pytest.fail(result.stderr[-12000:], pytrace=False)
    assert int(re.search(r"number_of_executed_units: (\d+)", result.stderr)[1]) > 0
