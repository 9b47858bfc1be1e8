"""What the tests of names share: a program whose frames are known, and ways to take it apart."""

import re
import shutil

from harness import run, workload

MILLISECONDS = "120"
INLINED = ("middle_[i]", "inner_[i]")


def program(folder, *flags, name="app", hot="hot"):
    """A copy of inlines.c's program, which spends its time in main, `hot`, middle and inner."""
    built = workload("names/inlines.c", "-O1", f"-DHOT={hot}", *flags)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(built, folder / name)
    return folder / name


def build_id(path):
    return re.search(r"Build ID: (\w+)", run(["readelf", "-n", path]).stdout)[1]


def build_id_path(root, binary):
    digits = build_id(binary)
    return root / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"


def split(binary, debug, *, link=True):
    """Moves a binary's symbols and debug information to the file `debug`."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", binary, debug])
    run(["objcopy", "-S", *([f"--add-gnu-debuglink={debug}"] if link else []), binary])
    return debug


def makeshift_name(binary, symbol="hot"):
    """What the function will be called once the binary has been stripped."""
    address = re.search(rf"^0*(\w+) t {symbol}$", run(["nm", binary]).stdout, re.MULTILINE)[1]
    return f"{binary.name}+0x{address}"


def assert_mostly(stacks, *frames, process="app"):
    """All but the program's start and end are in these frames."""
    own = stacks.of_process(process)
    assert own.total() >= 30, stacks.log
    assert own.containing(*frames).total() >= 0.7 * own.total(), f"{own}\n{stacks.log}"
