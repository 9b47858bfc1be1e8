"""A frame of each kind, over memory and a layout whose every field holds one small number."""

import struct

TWO_WORDS = 0x81 << 56
KINDS = range(7)
LAYOUT_SIZE = 512


def write_seeds(directory):
    for kind in KINDS:
        for number in (1, 16, 64):
            frame = [TWO_WORDS | kind << 48 | 256, (number * 0x10001) << 32 | 40]
            words = struct.pack("<8Q", *frame * 3, 0x1000, number)
            rest = struct.pack("<H", number) * ((4096 + LAYOUT_SIZE) // 2)
            (directory / f"{kind}-{number}").write_bytes(words + rest)
