import shutil

from harness import run
from harness.jits import toy

NAMES = [
    "JS:*get f /app/a.js:1:2",
    "py::f:/a.py",
    "Lpkg/Class;run(I)V",
    "void pkg.Class.run(int, long)",
    "void [App] Ns.Class::Run(int32)[Tier1]",
]


def write_seeds(directory):
    loads = [word for at, name in enumerate(NAMES) for word in ("load", name, str(32 * at))]
    for style in ([], ["odd"]):
        pid = run(toy([*style, "map", "open", *loads, "shell", "echo $PPID"])).stdout.strip()
        shutil.move(f"/tmp/perf-{pid}.map", directory)
