"""Tiny files with a Go table: a real program's megabyte would hide its few hundred bytes."""

import struct

BASE = 0x400000
TEXT, TABLE, MODULE, SIZE = 0x80, 0x140, 0x340, 0x4A0
# push %rbp; mov %rsp,%rbp; mov %rax,%rsp; syscall; pop %rbp; ret; padding
CODE = bytes.fromhex("554889e54889c40f055dc3cccccccccc")
NAMES = [b"main.main", b"runtime.systemstack", b"runtime.mcall", b"runtime.clone"]
INLINED_CALL = {True: struct.pack("<12xII", 10, 0), False: struct.pack("<4xIII4x", 10, 0, 7)}


def function_table(is_old, quantum):
    names = b"".join(name + b"\0" for name in NAMES)
    depths = [2, 1, 16, 9, 15, 1, 0] if quantum == 1 else [2, 1, 32, 2, 31, 1, 0]
    zeros, inlined = [2, 16 // quantum, 0], [0, 4 // quantum, 2, 12 // quantum, 0]
    runs = bytes([0, *depths, *zeros, *inlined])
    index, records = b"", b""
    for i, name in enumerate(NAMES):
        index += struct.pack("<II", 16 * i, 8 * (len(NAMES) + 1) + len(records))
        records += struct.pack("<9I", 16 * i, names.index(name), 0, 0, 1, 8, 8, 3, 0)
        records += bytes(0 if is_old else 4) + bytes([0, 2 if i else 0, 0, 4])
        records += struct.pack("<7I", 0, 0, 11, 0, 0, 0, 0)
    index += struct.pack("<II", 16 * len(NAMES), 0)
    parts = [names, bytes(4), b"main.go\0", runs, index + records]
    starts = [72 + sum(map(len, parts[:i])) for i in range(len(parts))]
    magic = 0xFFFFFFF0 if is_old else 0xFFFFFFF1
    header = struct.pack("<IxxBB8Q", magic, quantum, 8, len(NAMES), 1, 0, *starts)
    return header + b"".join(parts)


def program(machine, is_old):
    words = [BASE + TABLE, BASE + TABLE + 72] + [0] * 39
    data = 38 if is_old else 40
    words[22], words[data - 2], words[data] = BASE + TEXT, 1, BASE + TEXT + 0x60
    file = struct.pack(
        "<4s3B9xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 2, machine, 1, 0, 64, 0, 0, 64, 56, 1, 64, 0, 0
    )
    file += struct.pack("<II6Q", 1, 5, 0, BASE, BASE, SIZE, SIZE, 4096)
    file = file.ljust(TEXT, b"\0") + CODE * len(NAMES)
    file = file.ljust(TABLE, b"\0") + function_table(is_old, 1 if machine == 62 else 4)
    file = file[: TEXT + 0x60] + INLINED_CALL[is_old] + file[TEXT + 0x60 + 20 :]
    return (file.ljust(MODULE, b"\0") + struct.pack("<41Q", *words)).ljust(SIZE, b"\0")


def first_table():
    """The layout of Go 1.2 to 1.15, with one function."""
    table = struct.pack("<IxxBB4QI4x", 0xFFFFFFFB, 1, 8, 1, BASE + TEXT, 48, BASE + TEXT + 16, 88)
    table += struct.pack("<Q7I4x", BASE + TEXT, 96, 0, 0, 106, 106, 106, 0)
    return table + struct.pack("<2I", 2, 96) + b"main.main\0" + bytes([2, 16, 0])


def write_seeds(directory):
    for machine in (62, 183, 21):
        for is_old in (False, True):
            (directory / f"{machine}-{is_old}").write_bytes(program(machine, is_old))
    (directory / "1.2").write_bytes(program(62, True)[:TABLE] + first_table())
