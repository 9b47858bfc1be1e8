"""Functions with what each finder looks for, on x86-64 and on arm64."""

import struct

X86_64 = "66488d3d10000000 488b3d20000000 488b8068040000 0fb64010 c0e805 48038240000000 e900010000"
# adrp, add and ldr w; two loads and a ubfx; cbz, blr, b and ret.
ARM64 = [0x90000000, 0x91002000, 0xB9400001, 0xF9400400, 0xF9400800, 0x53051400]
ARM64 += [0xB4000040, 0xD63F0040, 0x14000100, 0xD65F03C0]


def write_seeds(directory):
    (directory / "x86_64").write_bytes(bytes.fromhex(X86_64))
    (directory / "arm64").write_bytes(struct.pack(f"<{len(ARM64)}I", *ARM64))
