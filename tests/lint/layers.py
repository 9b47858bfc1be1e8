"""Includes point down the layout table of docs/architecture.md, and never in a circle.

No two files define a type of the same name.
"""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

LAYERS = [
    ["cli"],
    ["serve", "push"],
    ["agent"],
    ["query"],
    ["store"],
    ["format"],
    ["collector"],
    ["capture"],
    ["runtime", "jit"],
    ["process"],
    ["labels"],
    ["object"],
    ["worker", "kernel"],
    ["unwind"],
    ["elf", "assembly"],
    ["profile"],
    ["base"],
    ["web", "jvmti", "preload"],
    ["bpf"],
]
# All that the collector may know of the kernel, so that tests/unit/scripted/ can stand in for it.
SEAM = {"capture.h", "coverage.h", "sampling.h", "target.h"}
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}


def _folder(path):
    return path.parts[1] if path.parts[0] == "userspace" else path.parts[0]


def _includes(root, path):
    """The files of the tree that `path` includes; generated ones are not among them."""
    for name in re.findall(r'^#\s*include "(.+)"', (root / path).read_text(), re.MULTILINE):
        for base in (path.parent, Path("userspace"), Path()):
            if (root / base / name).is_file():
                yield (root / base / name).resolve().relative_to(root)
                break


def _type_names(text):
    """The CamelCase types that a file defines; a forward declaration defines none."""
    ends = re.findall(r"^\} ([A-Z]\w+);", text, re.MULTILINE)
    bodies = re.findall(r"^(?:typedef )?struct ([A-Z]\w+) \{", text, re.MULTILINE)
    aliases = re.findall(
        r"^typedef (?!struct [A-Z])[\w ]+[ *(]+([A-Z]\w+)[;()]", text, re.MULTILINE
    )
    return {*ends, *bodies, *aliases}


def faults(root):
    """Yields a message for each breach in the tree at `root`."""
    files, folders, types = defaultdict(set), defaultdict(set), {}
    for source in sorted([*root.glob("userspace/**/*.[ch]"), *root.glob("bpf/**/*.[ch]")]):
        path = source.relative_to(root)
        upper = _folder(path)
        if upper not in DEPTH:
            yield f"{path}: {upper}/ has no place in the layout"
            continue
        for name in sorted(_type_names(source.read_text())):
            if types.setdefault(name, path) != path:
                yield f"{path}: the type {name} is also defined in {types[name]}"
        for included in _includes(root, path):
            lower = _folder(included)
            files[path].add(included)
            if DEPTH.get(lower, -1) < DEPTH[upper]:
                yield f"{path}: includes {included}, which is above it"
            elif (upper, lower) == ("collector", "capture") and included.name not in SEAM:
                yield f"{path}: includes {included}, which is behind capture.h"
            elif lower != upper:
                folders[upper].add(lower)
    for graph in (files, folders):
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            yield "includes form a circle: " + " -> ".join(map(str, reversed(error.args[1])))
