"""A sound answer to each kind of question, after the kind's number."""

import struct
from pathlib import Path

FRAMES = (
    struct.pack("<BQ2H2I", 1, 4096, 0, 9, 7, 5)
    + b"inner\0a.c\0"
    + struct.pack("<2I", 9, 8)
    + b"\0a.c\0"
)
ANSWERS = {
    0: [struct.pack("<I4Bi2hi4H", 1, 2, 7, 1, 0, 8, 0, -8, 0, 0, 0, 16, 0)],
    2: [FRAMES, FRAMES],
    3: [struct.pack("<3Q", 4096, 8, 4096)],
    5: [struct.pack("<Q", 4096)],
    6: [struct.pack("<2Q", 4096, 0) + b"-4@$7\0"],
}


def write_seeds(directory):
    for kind, answers in ANSWERS.items():
        parts = b"".join(bytes([len(answer)]) + answer for answer in answers)
        (Path(directory) / str(kind)).write_bytes(bytes([kind]) + parts)
