"""A package with one unit, and a list of ranges in each version of DWARF."""

import struct


def write_seeds(directory):
    (directory / "package").write_bytes(struct.pack("<4I2Q2I3I", 5, 1, 1, 2, 0, 1, 0, 1, 1, 4, 8))
    (directory / "dwarf-4").write_bytes(struct.pack("<6q", -1, 4096, 0, 9, 0, 0))
    (directory / "dwarf-5").write_bytes(bytes([1, 0, 4, 0, 9, 3, 1, 7, 2, 0, 1, 0]))
