"""A page of heap with one function in each tier, laid out as fuzz_v8.c says."""

import struct

BASE, WORDS = 0x10000, 20
STRING, CONS = 8, 9
SHARED, SCRIPT, SCOPE, BYTECODE, STREAM, CODE, ARRAY = 200, 201, 203, 204, 206, 207, 208
BASELINE, MAGLEV, TURBOFAN = 10, 11, 12
INSTRUCTIONS = bytes.fromhex("554889e5 0f8405000000 e800000000 41ff55d8 41ff55e0 90")


class Heap(bytearray):
    def add(self, *fields):
        """Adds words and bytes, and returns a pointer to them."""
        self += bytes(-len(self) % 16)
        pointer = BASE + len(self) + 1
        for field in fields:
            self += field if isinstance(field, bytes) else struct.pack("<Q", field)
        return pointer

    def object(self, kind, *fields):
        return self.add(self.add(0, kind << 32), *fields)

    def sized(self, kind, data):
        return self.object(kind, len(data) << 32, data)

    def array(self, *items):
        return self.object(ARRAY, len(items) << 32, *items)

    def set(self, pointer, offset, word):
        struct.pack_into("<Q", self, pointer - 1 - BASE + offset, word)


def process(kind):
    heap = Heap(8 * WORDS)
    name = heap.object(CONS, 3 << 32, heap.sized(STRING, b"a."), heap.sized(STRING, b"f"))
    script = heap.object(SCRIPT, heap.sized(STRING, b"a\r\nb\nc"), name, *[0] * 5, 7 << 32)
    scope = heap.object(SCOPE, 0x7000, 0, 0, 3 << 32, 0, 0, 0, name)
    positions = heap.sized(ARRAY, bytes([0, 4, 4, 16, 2, 128, 128, 128, 128, 16]))
    bytecode = heap.object(BYTECODE, 4 << 32, 0, positions, 0, 0, 0, 0, bytes([9, 0, 9, 0]))
    shared = heap.object(SHARED, bytecode, 0, scope, 0, script, 0, 1 << 32)
    data = heap.array(heap.array(shared), shared, heap.sized(ARRAY, struct.pack("<QQ", 4, 0)))
    exits = struct.pack("<BBiBBiBBiBBi", 71, 15, 3, 75, 0, 0, 71, 4, 5, 75, 0, -1)
    safepoints = struct.pack("<4I4B", 0, 1, 0x91, 0, 15, 1, 20, 0)
    stream = heap.object(STREAM, 0, heap.sized(ARRAY, exits[::-1]), 0, INSTRUCTIONS, safepoints)
    if kind == BASELINE:
        data, positions = bytecode, heap.sized(ARRAY, bytes([4, 6, 5]))
    sizes = len(safepoints) << 32 | len(INSTRUCTIONS)
    code = heap.object(CODE, data, positions, 0, stream, stream + 31, kind, sizes)
    heap.set(stream, 8, code)
    if kind == BASELINE:
        heap.set(shared, 8, code)
    printed = int.from_bytes(INSTRUCTIONS[7:15], "little") * 0x9E3779B97F4A7C15 >> 32 & 2**32 - 1
    for i, address in enumerate([stream + 31 + 14, 5]):
        frame = [0x84 << 56 | address, shared, 7 << 32 | 1, printed << 32, 65 << 32 | bytecode]
        struct.pack_into("<5Q", heap, 40 * i, *frame)
    return heap.ljust(4096, b"\0")


def write_seeds(directory):
    for kind in (BASELINE, MAGLEV, TURBOFAN):
        (directory / str(kind)).write_bytes(process(kind))
