"""A small jitted method that hides its caller, as .NET 9 lays it out; and a descriptor."""

import struct

# Every level of the range map has its first slot in use, so each leads to the next word.
ROOT, FRAGMENT, SECTION, HEAP, MAP, HEADER, UNWIND, DEBUG = 8, 48, 80, 128, 192, 256, 320, 336
CHUNK, TYPE, MODULE, NAME, CODE = 384, 512, 576, 880, 1024
METHOD = CHUNK + 24
WORDS = {
    **{at: at + 8 for at in range(ROOT, FRAGMENT, 8)},
    FRAGMENT + 16: 4096,
    FRAGMENT + 24: SECTION,
    SECTION + 16: 2,
    SECTION + 40: HEAP,
    HEAP + 40: MAP,
    MAP + 16: 1 << 28,
    CODE - 8: HEADER,
    HEADER: DEBUG,
    HEADER + 24: METHOD,
    HEADER + 32: 1 | CODE << 32,
    HEADER + 40: CODE + 64 | UNWIND << 32,
    UNWIND: 0x0201_0001_0101,
    DEBUG: 0x41_03_02_04_00,
    CHUNK: TYPE,
    METHOD + 32: NAME,
    TYPE + 24: MODULE,
    MODULE + 288: NAME,
    NAME: int.from_bytes(b"made_up", "little"),
    CODE: int.from_bytes(b"\x50\xff\xd0\x59\x48\xff\xe0\xc3", "little"),
}
DESCRIPTION = b'{"types":{"Module":{"Base":[8,"pointer"]}},"contracts":{"Loader":1},'
DESCRIPTION += b'"globals":{"ExecutionManagerCodeRangeMapAddress":[[0],"pointer"]}}'


def write_seeds(directory):
    words = [0x81 << 56 | 1 << 48 | CODE + 1, 48, 0x80 << 56 | 1 << 48 | CODE + 3, CODE + 3]
    stack = struct.pack("<16Q", *words, *[0] * 12)
    for kind in (0, 7):
        memory = bytearray(CODE + 64)
        for address, word in {**WORDS, METHOD: kind << 48 | 1}.items():
            struct.pack_into("<Q", memory, address, word)
        for version in range(3):
            seed = struct.pack("<Q", version) + stack + memory
            (directory / f"{kind}-{version}").write_bytes(seed)
    descriptor = struct.pack("<8x8sIIQQQ", b"DNCCDAC", 1, len(DESCRIPTION), 48, 1, 8)
    (directory / "described").write_bytes(struct.pack("<Q", 3) + stack + descriptor + DESCRIPTION)
