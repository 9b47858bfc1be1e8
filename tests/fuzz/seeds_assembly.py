"""A small assembly with precompiled code and a PDB: beside it, embedded, and in a bundle."""

import struct
import zlib

PDB_ID = bytes(range(20))
# In the one section, whose addresses are its file offsets.
SECTION, CODE = 0x200, 0x200
STRINGS = [b"", b"Shop", b"Basket`1", b"<Weigh>d__0", b"Add", b"MoveNext", b"T"]


def text(name):
    return len(b"\0".join([*STRINGS[: STRINGS.index(name)], b""]))


def metadata(tables, streams):
    present = sum(1 << number for number in tables)
    counts = b"".join(struct.pack("<I", len(rows)) for rows in tables.values())
    cells = b"".join(row for rows in tables.values() for row in rows)
    streams = {b"#~": struct.pack("<QQQ", 2 << 32, present, 0) + counts + cells, **streams}
    names = [name.ljust(len(name) // 4 * 4 + 4, b"\0") for name in streams]
    root = struct.pack("<4sQI4sHH", b"BSJB", 0, 4, b"v4", 0, len(streams))
    offset = len(root) + sum(8 + len(name) for name in names)
    for name, content in zip(names, streams.values(), strict=True):
        root += struct.pack("<II", offset, len(content)) + name
        offset += len(content)
    return root + b"".join(streams.values())


def assembly_metadata():
    types = [(b"Basket`1", b"Shop", 1), (b"<Weigh>d__0", b"", 2)]
    tables = {
        0x02: [struct.pack("<I5H", 0, text(a), text(b), 0, 1, first) for a, b, first in types],
        0x06: [struct.pack("<Q3H", 0, text(name), 0, 1) for name in (b"Add", b"MoveNext")],
        0x29: [struct.pack("<2H", 2, 1)],
        0x2A: [struct.pack("<4H", 0, 0, 2, text(b"T"))],
    }
    return metadata(tables, {b"#Strings": b"\0".join([*STRINGS, b""])})


def pdb():
    points = bytes([0, 0, 0, 4, 7, 1, 3, 0, 0, 2, 1, 2, 4, 0])
    blobs = b"\0" + b"\4a.cs" + b"\3/\0\1" + bytes([len(points)]) + points
    tables = {0x30: [struct.pack("<4H", 6, 0, 0, 0)], 0x31: [struct.pack("<2H", 1, 10)] * 2}
    return metadata(tables, {b"#Blob": blobs, b"#Pdb": PDB_ID})


def assembly(is_embedded, version):
    body = bytearray(64)

    def add(content):
        body.extend(content)
        return struct.pack("<II", SECTION + len(body) - len(content), len(content))

    def debug_entry(kind, content):
        address, size = struct.unpack("<II", add(content))
        return b"\0" * 4 + PDB_ID[16:] + struct.pack("<HH4I", 1, 0x504D, kind, size, address, 0)

    functions = [struct.pack("<3I", CODE + 16 * i, CODE + 16 * i + 16, 0) for i in range(3)]
    sections = {
        102: b"".join(functions),
        103: bytes([8, 1, 0, 0]),
        105: bytes([8, 1, 0, 0, 0x04, 0x02, 0x03, 0x41, 0x00]),
        109: bytes([0, 2, 4, 0, 2, 0x44, 0x15, 0x12, 8, 1, 0x3E, 2, 1, 8, 4]),
    }
    entries = b"".join(struct.pack("<I", kind) + add(data) for kind, data in sections.items())
    native = add(struct.pack("<4sHHII", b"RTR", version, 0, 0, len(sections)) + entries)
    cli = add(bytes(8) + add(assembly_metadata()) + bytes(48) + native)
    debug = debug_entry(2, b"RSDS" + PDB_ID[:16] + bytes(4) + b"C:\\obj\\a.pdb\0")
    if is_embedded:
        debug += debug_entry(17, b"MPDB" + struct.pack("<I", len(pdb())) + zlib.compress(pdb())[2:])
    optional = b"\x0b\x02".ljust(160, b"\0") + add(debug) + bytes(56) + cli
    head = b"MZ".ljust(0x3C, b"\0") + struct.pack(
        "<I4sHH12xHH", 0x40, b"PE", 0, 1, len(optional), 0
    )
    section = struct.pack("<12x3I16x", SECTION, len(body), SECTION)
    return (head + optional + section).ljust(SECTION, b"\0") + body


def write_seeds(directory):
    for name, start, is_embedded, version in [
        ("beside", 0, False, 9),
        ("embedded", 0, True, 16),
        ("bundled", 64, False, 16),
    ]:
        file = bytes(start) + assembly(is_embedded, version)
        question = struct.pack("<5I", start + CODE, 1, 0, 4, len(file))
        (directory / name).write_bytes(question + file + pdb())
