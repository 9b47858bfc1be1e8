"""A node with one module of one function, a sample in it, and a program with its banner."""

import struct

STEP, START, UNSURE, NIF, MODULE, FRAME, END = range(7)
HEADER, FUNCTION, MODULE_END = 400, 520, 640
ATOM = 0xB


def record(kind, value, *more):
    return [0x80 + len(more) << 56 | kind << 53 | value, *more]


def node():
    memory = bytearray(2048)

    def put(address, *words):
        struct.pack_into(f"<{len(words)}Q", memory, address, *words)

    put(16, 176, 1, 1, 176)  # the table of modules
    put(168, 192, HEADER, MODULE_END, 200, 208)  # the atoms' segments, and the one range
    put(232, 4, 256)  # an atom's size and name
    memory[256:260] = b"spin"
    put(272, 304, 2, 312, 320, 328)  # the line table
    put(304, 337, 7, FUNCTION + 40)  # its file, location and address
    put(336, ord("f") << 4 | 0xF, 0x3B)
    put(HEADER, 1)
    put(HEADER + 72, 272, 256, 0, FUNCTION, MODULE_END)
    put(FUNCTION + 16, ATOM, ATOM, 2)
    memory[FUNCTION + 56 : FUNCTION + 61] = bytes.fromhex("4883c408c3")  # frees a word, returns
    put(1024 + 32, 64, 0, 0, 1)  # an ELF header with one segment, of variables
    put(1024 + 64, 6 << 32 | 1, 0, 128, 0, 0, 512)
    banner = b"Erlang/OTP 25 [jit:ns]"
    memory[1152 : 1152 + len(banner)] = banner
    return memory


def write_seeds(directory):
    offset = FUNCTION + 56 - HEADER
    side = [*record(START, 99, 0), *record(NIF, 1, ATOM, ATOM), *record(MODULE, HEADER, 0)]
    for marks in (1 << 52, 1 << 32, 2 << 32):
        side += record(FRAME, marks | offset)
    side += record(END, 4)
    words = [2, *record(STEP, 99, 0), 3, 4, 5, 6, 7]
    head = struct.pack("<II32Q", 25, len(side), *side, *[0] * (24 - len(side)), *words)
    (directory / "sample").write_bytes(head + node())
