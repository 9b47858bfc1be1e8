"""Small libraries with symbols, stubs, probes, a debug link and MiniDebugInfo."""

import lzma
from pathlib import Path

from harness import run, workload

SMALL = ["-g0", "-shared", "-fPIC", "-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro"]


def write_seeds(directory):
    directory = Path(directory)
    for style in ("gnu", "sysv"):
        library = workload("names/symbols.c", *SMALL, f"-Wl,--hash-style={style}")
        (directory / style).write_bytes(library.read_bytes())
    packed = directory / "packed"
    packed.write_bytes(lzma.compress(library.read_bytes(), preset=0))
    added = [f"--add-section=.gnu_debugdata={packed}", f"--add-gnu-debuglink={library}"]
    run(["objcopy", "-S", *added, library, directory / "stripped"])
    packed.unlink()
