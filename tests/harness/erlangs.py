"""Erlang's versions, and the call trees of workloads/erlang/shapes.erl."""

import os
import shlex
import subprocess

from .cache import cached
from .needs import need_tool
from .paths import BUILD, WORKLOADS
from .processes import Process, run
from .product import record_released
from .scripts import Script

SPIN = "shapes:spin/2"
ROOT = ("shapes:-main/1-fun-0-/2", "shapes:repeat/2")
SHAPES = Script(
    "erlang",
    WORKLOADS / "erlang/shapes.erl",
    (*ROOT, "shapes:shares/0"),
    [(f"shapes:{name}/0", SPIN) for name in ("half", "größe", "五分之一")],
)
# Schedulers that spin while they wait would take a share of their own.
CALM = ["+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none"]


def _compiled():
    """Debian's compiler is the oldest, so all versions load this."""

    def compile_into(folder):
        run([need_tool("erlc", "erlang-base"), SHAPES.path], cwd=folder)
        run(["erl", "-noshell", "-run", "shapes", "write_boot"], cwd=folder)

    key = [SHAPES.path, SHAPES.path.read_bytes()]
    return cached(BUILD / "workloads", "erlang-shapes", key, compile_into)


def shapes(*arguments):
    """erl's arguments for a shape."""
    return ["-noshell", "-pa", _compiled(), "-run", "shapes", "main", *arguments]


def bare_shapes(tree):
    """Those for shapes:bare/0, with the libraries of Debian's packages in `tree`."""
    return [
        "-boot",
        _compiled() / "bare",
        "-pa",
        _compiled(),
        *tree.glob("usr/lib/erlang/lib/*/ebin"),
    ]


def unpacked_erl(tree, *loader):
    """What the erl script of Debian's packages would run, had they been installed.

    `loader` is the words that go before each of its programs.
    """
    root = tree / "usr/lib/erlang"
    (programs,) = root.glob("erts-*/bin")

    def wrap_helper(folder):
        command = shlex.join(map(str, [*loader, programs / "erl_child_setup"]))
        (folder / "erl_child_setup").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "erl_child_setup").chmod(0o755)

    helpers = cached(BUILD / "workloads", "erlang-helpers", [tree, loader], wrap_helper)
    calm = [word.replace("+", "-") for word in CALM]
    paths = ["-root", root, "-bindir", programs, "-progname", "erl", "--", "-home", "/", "--"]
    return ["env", f"BINDIR={helpers}", *loader, programs / "beam.smp", *calm, "--", *paths]


def sample_shape(erl, *arguments):
    """Its samples from when the node has started."""
    command = [*erl, *shapes(*arguments)]
    with Process(command, stdin=subprocess.PIPE, env={**os.environ, "HOLD": "1"}) as held:
        held.wait_for_output("held")
        return record_released(held)
