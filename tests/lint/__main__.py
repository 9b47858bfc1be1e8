"""Runs every linter on the files named, or on the whole tree. `make lint` gives it C's flags."""

import argparse
import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, run, tools
from lint import layers

RUFF = "ruff==0.17.8"
NODE_MODULES = ("eslint@9.39.5", "@eslint/js@9.39.5", "globals@17.15.1", "typescript@5.9.3")
LANGUAGES = {
    **dict.fromkeys([".c", ".h", ".cc", ".cpp"], "c"),
    **dict.fromkeys([".js", ".cjs", ".mjs"], "javascript"),
    **dict.fromkeys([".sh", ".bash"], "shell"),
    ".py": "python",
}
# The analyzer's deep mode takes ten times as long.
TIDY_FLAGS = "-Wno-everything -Xclang -analyzer-config -Xclang mode=shallow"


def language(path):
    if path.suffix:
        return LANGUAGES.get(path.suffix)
    first_line = path.read_bytes().partition(b"\n")[0]
    if not first_line.startswith(b"#!"):
        return None
    return "python" if b"python" in first_line else "shell" if b"sh" in first_line else None


def c_commands(files, fix):
    yield ["clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"]), *files]
    for path in [] if fix else files:
        if path.suffix != ".h":
            flags = os.environ["BPF_FLAGS" if path.name.endswith(".bpf.c") else "C_FLAGS"]
            flags += " -std=gnu11" if path.suffix == ".c" else " -std=gnu++17"
            yield ["clang-tidy", "--quiet", path, "--", *shlex.split(f"{flags} {TIDY_FLAGS}")]


def python_commands(files, fix):
    ruff = tools.pypi(RUFF) / "bin/ruff"
    yield [ruff, "check", "-q", "--no-cache", *(["--fix-only"] if fix else []), *files]
    yield [ruff, "format", "-q", "--no-cache", *([] if fix else ["--diff"]), *files]


def shell_commands(files, fix):
    if not fix:
        yield ["shellcheck", *files]


def javascript_commands(files, fix):
    modules = tools.npm(*NODE_MODULES)
    eslint = ["env", f"NODE_PATH={modules}", modules / ".bin/eslint", "--max-warnings=0"]
    yield [*eslint, *(["--fix"] if fix else []), *files]
    if not fix and any(path.is_relative_to("userspace") for path in files):
        yield [modules / ".bin/tsc", "--project", "tsconfig.json"]


def commands(files, fix):
    for name, make_commands in {
        "python": python_commands,
        "shell": shell_commands,
        "javascript": javascript_commands,
        "c": c_commands,
    }.items():
        if chosen := [path for path in files if language(path) == name]:
            yield from make_commands(chosen, fix)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the files instead")
    parser.add_argument("files", nargs="*")
    options = parser.parse_args()
    os.chdir(ROOT)
    listing = run(["git", "ls-files", "-zco", "--exclude-standard", *options.files]).stdout
    files = [path for path in map(Path, listing.split("\0")) if path.is_file()]
    if not files:
        return f"lint: no file of the project matches {shlex.join(options.files)}"

    faults = [] if options.fix else list(layers.faults(ROOT))
    with ThreadPoolExecutor(1 if options.fix else os.cpu_count()) as pool:
        results = pool.map(lambda argv: run(argv, status=None), commands(files, options.fix))
        faults += [result.stdout + result.stderr for result in results if result.returncode]
    print(*faults, f"lint: {len(files)} files, {len(faults)} checks with findings", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
