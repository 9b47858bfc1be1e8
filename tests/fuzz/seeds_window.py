"""The first window of each store that pins a format."""

import ctypes
import sqlite3

from harness import ROOT


def unpack(blob):
    room = ctypes.create_string_buffer(0xFFFF)
    decompress = ctypes.CDLL("libzstd.so.1").ZSTD_decompress
    decompress.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2
    size = decompress(room, len(room), blob, len(blob))
    return size.to_bytes(2, "little") + room.raw[:size]


def write_seeds(directory):
    for version, trailer in [(1, None), (2, -4)]:
        store = sqlite3.connect(":memory:")
        store.executescript((ROOT / f"tests/unit/data/store_v{version}.sql").read_text())
        blobs = store.execute("SELECT * FROM windows").fetchone()[3:]
        seed = bytes([version]) + b"".join(unpack(blob[:trailer]) for blob in blobs)
        (directory / f"format{version}").write_bytes(seed)
