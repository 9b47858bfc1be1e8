"""Two native frames, a name that comes with its frame, a run and the end."""

import struct


def record(kind, value, *more):
    return [0x80 + len(more) << 56 | kind << 53 | value, *more]


def write_seeds(directory):
    natives = [16, 0x40 << 56 | 0x1000, 0x2000, 0x40 << 56 | 0x1040]
    name = record(1, 1, int.from_bytes(b"spin", "little"))
    words = [*natives, *name, *record(0, 3 << 26 | 5, 0, 0, 40, 40), *record(2, 0), *record(3, 1)]
    (directory / "sample").write_bytes(struct.pack(f"<{len(words)}Q", *words) + b"\0")
