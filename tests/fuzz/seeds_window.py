"""The first window of the store that pins the format."""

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
    store = sqlite3.connect(":memory:")
    store.executescript((ROOT / "tests/unit/data/store_v1.sql").read_text())
    blobs = store.execute("SELECT threads, stacks, samples FROM windows").fetchone()
    (directory / "first").write_bytes(b"".join(map(unpack, blobs)))
