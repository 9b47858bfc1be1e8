"""x86-64 functions: with a frame pointer, without one, and with a far jump."""

SEEDS = [
    "554889e54883e4e0ffd0c9c3",
    "4883ec384889f048ffce75fb4897ffd04883c438c3",
    "48896c2408488b6c24085b49bb000050000000000041ffe3",
]


def write_seeds(directory):
    for number, text in enumerate(SEEDS):
        (directory / str(number)).write_bytes(bytes.fromhex(text))
