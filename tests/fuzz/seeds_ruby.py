"""One frame with its code, lines, method and class, laid out as in Ruby 3.3."""

import struct

IDS, BODY, ENTRY, DEFINITION, CLASS, TEXT, INFOS, INDEX = 16, 64, 256, 320, 384, 576, 640, 704
PAIRS = 768
TAG_SP = 0x40 << 56
EMBEDDED_ARRAY = 7 | 1 << 13 | 2 << 15
WORDS = {
    8: IDS,
    IDS: EMBEDDED_ARRAY,
    IDS + 16: PAIRS,
    PAIRS: EMBEDDED_ARRAY,
    PAIRS + 16: TEXT,
    BODY: 60 << 32,
    BODY + 64: TEXT,
    BODY + 80: TEXT,
    BODY + 88: 7,
    BODY + 112: INFOS,
    BODY + 128: 2,
    BODY + 136: INDEX,
    ENTRY: 0x601A,
    ENTRY + 8: CLASS,
    ENTRY + 16: DEFINITION,
    CLASS: 2,
    CLASS + 152: TEXT,
    TEXT: 5,
    TEXT + 16: 4,
    TEXT + 24: int.from_bytes(b"main", "little"),
    INFOS: 7,
    INFOS + 12: 8,
    INDEX: 1 | 2 << 7,
}


def write_seeds(directory):
    memory = bytearray(1024)
    for address, word in WORDS.items():
        struct.pack_into("<Q", memory, address, word)
    natives = [word for i in range(4) for word in (1 + 20 * (i % 2), TAG_SP | 256 * (i + 1))]
    frame = [0x83 << 56 | 1 << 32 | 2, BODY, ENTRY, 0]
    names = [0x9F << 56 | 1 << 52, *[0x6161] * 29, 0, 2 | 2 << 16]
    side = [*frame, *names, *frame[:3], 1]
    ended = [*frame, 0x80 << 56 | 3 << 52 | 1, *[0] * 35]
    for version in (b"3.1.", b"3.2.", b"3.3.", b"3.4.", b"4.0."):
        for name, words in (("cut", side), ("whole", ended)):
            head = struct.pack("<4sI48Q", version, 40, *words, *natives)
            (directory / f"{version.decode()}{name}").write_bytes(head + memory)
