"""Seeds for fuzz_push_reply.c: the scripted receivers' answers, and a refusal in each protocol."""

from pathlib import Path

from harness.receivers import SUCCESS

PROTOBUF = b"Content-Type: application/x-protobuf\r\n"
REFUSALS = [
    b'\3\0{"message":"the ingestion window starts at 2026-01-02 03:04:05.6 +0000 UTC"}',
    b"\0grpc-status: 8\r\ngrpc-message: larger%20than max\r\n\0",
    b"\0" + PROTOBUF + b"\0\x0a\x06\x08\x02\x12\x02no",
    b"\3" + PROTOBUF + b"\0\x08\x03\x12\x02zz",
]


def write_seeds(directory):
    seeds = [b"\0\0" + answer.body for answer in SUCCESS.values()] + REFUSALS
    for index, seed in enumerate(seeds):
        (Path(directory) / str(index)).write_bytes(seed)
