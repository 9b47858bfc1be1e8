"""An index with one function, into which another is inlined."""

import struct

NONE = 0xFFFFFFFF


def block(next_unit, rows, sites=(), strings=b""):
    body = b"".join(struct.pack("<3I", *row) for row in rows)
    body += b"".join(struct.pack("<5I4x", *site) for site in sites) + strings
    body += bytes(-len(body) % 8)
    return struct.pack("<5I4xQ", 0, 32 + len(body), next_unit, len(rows), len(sites), 16) + body


def write_seeds(directory):
    sites = [(0, 12, 5, NONE, 0), (6, 12, 1, 0, 7)]
    units = block(13, [(0, 0, 6), (8, 1, 2)], sites, b"outer\0inner\0a.c\0")
    ending = block(NONE, [(0, 0, 0), (32, NONE, 0)]) + struct.pack("<Q", len(units))
    (directory / "inlined").write_bytes(units + ending)
