"""Small ELF files with each kind of unwind information, a bare .eh_frame, and a full row."""

import shutil
import struct

from harness import WORKLOADS, run

SMALL = ["-O2", "-s", "-shared", "-fPIC", "-w", "-Wl,-z,noseparate-code,-z,max-page-size=4096"]
NO_CFI = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
ROW_SIZE = 288
X86_64 = 62


def write_seeds(directory):
    shapes = [WORKLOADS / "shapes.c", *SMALL]
    run(["gcc", *shapes, WORKLOADS / "shapes_x86_64.S", "-o", directory / "eh-frame"])
    run(["gcc", *shapes, *NO_CFI, "-o", directory / "no-cfi"])
    unstripped = [flag for flag in SMALL if flag != "-s"]
    source = WORKLOADS / "call_tree.c"
    run(["gcc", source, *unstripped, *NO_CFI, "-g1", "-o", directory / "debug-frame"])
    for compiler in filter(shutil.which, ["aarch64-linux-gnu-gcc", "powerpc64le-linux-gnu-gcc"]):
        run([compiler, source, *SMALL, "-o", directory / compiler])
    run(["objcopy", "-O", "binary", "-j", ".eh_frame", directory / "eh-frame", directory / "raw"])

    expression = bytes([0x77, 8, 0x31, 0x22, 0x06])
    size = ROW_SIZE + len(expression)
    head = struct.pack("<HHBBxxBBHi", size, X86_64, 0, 16, 7, 0, len(expression), 0)
    (directory / "row").write_bytes(head.ljust(ROW_SIZE, b"\0") + expression)
