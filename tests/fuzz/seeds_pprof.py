import gzip

from harness import smolder
from harness.profiles import Frame, pprof


def write_seeds(directory):
    stack = ["main", Frame("f", "python", "a.py", 3), 0x10010, Frame("read", "kernel")]
    samples = [(stack, [2, 2000], {"process": "app"}), (stack[:2], [1, 1000])]
    (directory / "cpu").write_bytes(pprof(["samples/count", "cpu/nanoseconds"], samples))
    (directory / "heap").write_bytes(pprof(["objects/count", "space/bytes"], samples, "objects"))
    for name, flags in (("ours", []), ("diff", ["--base", "cpu"])):
        flags += ["-o", "-", "--format", "pprof"]
        written = smolder("view", "cpu", *flags, cwd=directory, text=False).stdout
        (directory / name).write_bytes(gzip.decompress(written))
