"""javac on the sources of java.xml, under smolder and async-profiler at once, at 999 Hz.

Two runs would differ by more than the profilers do, as the JIT's timing moves the shares.
An argument narrows the sources to one folder, such as javax/xml.
"""

import re
import resource
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

from harness import SMOLDER, need_bpf, parse_folded
from harness.costs import cost_of
from harness.jdks import NEWEST, async_profiler, jdk

ROOT = "com.sun.tools.javac.Main.main"


def javac_command(folder, part):
    with zipfile.ZipFile(jdk(NEWEST) / "lib/src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith(f"java.xml/{part}")]
        archive.extractall(folder, names)
    files = [str(folder / name) for name in names if re.search(r"/\w+\.java$", name)]
    (folder / "files").write_text("\n".join(files))
    module = ["--patch-module", f"java.xml={folder}/java.xml"]
    return [jdk(NEWEST) / "bin/javac", "-nowarn", *module, "-d", folder / "out", f"@{folder}/files"]


def total_shares(path):
    """Each Java method's share, in per cent, of the samples under javac's main()."""
    totals = Counter()
    for stack, count in parse_folded(path.read_text()).items():
        names = {re.sub(r"_\[.\]$", "", name).replace("/", ".") for name in stack}
        if ROOT in names:
            totals.update({name: count for name in names if re.match(r"(com|java|jdk)\.", name)})
    return {name: 100 * n / totals[ROOT] for name, n in totals.items() if "$$Lambda" not in name}


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_shares(ours, theirs):
    hottest = sorted(theirs, key=theirs.get, reverse=True)
    print("| Total time, % of javac's thread | smolder | async-profiler |\n|---|---|---|")
    for name in hottest[:10]:
        print(f"| `{name}` | {ours.get(name, 0):.1f} | {theirs[name]:.1f} |")
    print("\n| Among the hottest | Largest difference, points | In |\n|---|---|---|")
    for count in (10, 100, 1000):
        gap, name = max((abs(ours.get(name, 0) - theirs[name]), name) for name in hottest[:count])
        print(f"| {count} | {gap:.1f} | `{name}` |")


def main(folder, part):
    need_bpf()
    javac, ours, theirs = javac_command(folder, part), folder / "a.folded", folder / "b.folded"
    options = f"start,event=cpu,interval=1001001,collapsed,file={theirs}"
    javac.insert(1, f"-J-agentpath:{async_profiler()}={options}")
    before = children_seconds()
    cost = cost_of([SMOLDER, "record", "-o", ours, "--"], javac)
    seconds = children_seconds() - before - cost.seconds
    print_shares(total_shares(ours), total_shares(theirs))
    print("\n| smolder's CPU s | Ratio to javac's | Peak MB | Whole stacks |")
    whole = re.search(r"([\d.]+%) whole", cost.log)[1]
    print("|---|---|---|---|")
    print(f"| {cost.seconds:.2f} | {cost.seconds / seconds:.3f} | {cost.megabytes:.0f} | {whole} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), "".join(sys.argv[1:]))
