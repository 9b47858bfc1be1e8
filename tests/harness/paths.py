"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("SMOLDER_BUILD", "build")
SMOLDER = BUILD / "smolder"
WORKLOADS = ROOT / "tests" / "workloads"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "smolder-tests"
