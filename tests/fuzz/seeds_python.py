"""One interpreter, thread, frame and code object, laid out as in Python 3.9."""

import struct

INTERPRETER, THREAD, FRAME, CODE, TEXT, TABLE = 16, 64, 320, 576, 832, 960
TAG_SP = 0x40 << 56
WORDS = {
    8: INTERPRETER,
    INTERPRETER + 8: THREAD,
    THREAD + 16: INTERPRETER,
    THREAD + 24: FRAME,
    FRAME + 32: CODE,
    FRAME + 104: 4,
    CODE + 40: 7,
    CODE + 104: TEXT,
    CODE + 112: TEXT,
    CODE + 120: TABLE,
    TEXT + 16: 4,
    TEXT + 32: 0x64,
    TEXT + 48: int.from_bytes(b"main", "little"),
    TABLE + 16: 4,
    TABLE + 32: 0x01060102,
}


def write_seeds(directory):
    memory = bytearray(1024)
    for address, word in WORDS.items():
        struct.pack_into("<Q", memory, address, word)
    natives = [word for i in range(4) for word in (1 + 20 * (i % 2), TAG_SP | 256 * (i + 1))]
    # Each part starts with a size, and its offsets must lie below that.
    published = b"xdebugpy" + struct.pack("<95Q", *range(240, 50, -2))
    side = [0x82 << 56 | 4, CODE, 0, 0x80 << 56 | 2 << 53 | 300, 0x80 << 56 | 3 << 53 | 1, 0, 0, 0]
    for minor in range(9, 16):
        for count in (0, 5):
            head = struct.pack("<II16Q", 0x030000F0 | minor << 16, count, *side, *natives)
            (directory / f"{minor}-{count}").write_bytes(head + published + memory)
