"""Functions that share a name stay apart, and code that several share is not given to one."""

import re
import shutil

import pytest
from naming import MILLISECONDS, assert_mostly

from harness import WORKLOADS, need_tool, record, run, tools, workload

SOURCES = WORKLOADS / "names"


def leaves(stacks):
    return {stack[-1] for stack in stacks.of_process("app").user()}


def namesakes(folder, *flags, source=None):
    for name in ("parse", "print"):
        (folder / f"{name}.c").write_text(source or (SOURCES / "same_static.c").read_text())
        run(["gcc", "-O1", *flags, f"-DENTRY={name}", "-c", f"{name}.c"], cwd=folder)
    argv = ["g++", "-O1", *flags, SOURCES / "namesakes.cc", "parse.o", "print.o", "-o", "app"]
    run(argv, cwd=folder)
    return record(folder / "app", 150, flags=["-F", "4000"])


@pytest.mark.parametrize("debug", ["-g0", "-g"])
def test_overloads_lambdas_and_static_functions(tmp_path, debug):
    stacks = namesakes(tmp_path, debug)
    lambdas = {f"main::{{lambda()#{number}}}::operator()" for number in (1, 2)}
    assert {"encode(int)", "encode(double)", *lambdas} <= leaves(stacks), stacks
    for name in ("parse", "print"):
        helper = stacks.containing(f"helper@{name}.c")
        assert helper
        assert helper == helper.containing(name, f"helper@{name}.c")


def test_the_copies_of_a_headers_function_are_one(tmp_path):
    shutil.copy(SOURCES / "same_static.c", tmp_path / "shared.h")
    found = leaves(namesakes(tmp_path, "-g", source='#include "shared.h"\n'))
    assert {name for name in found if name.startswith("helper")} == {"helper"}


def test_overloads_and_lambdas_that_are_inlined(tmp_path):
    found = leaves(namesakes(tmp_path, "-g", "-DPLACING=always_inline"))
    lines = (SOURCES / "namesakes.cc").read_text().split("\n")
    numbers = {str(number) for number, line in enumerate(lines, 1) if "[]()" in line}
    assert {"encode(int)_[i]", "encode(double)_[i]"} <= found
    assert set(re.findall(r"main::\{lambda:(\d+):\d+\}::operator\(\)", str(found))) == numbers


@pytest.mark.parametrize(
    ("debug", "names"),
    [("0", ["{{closure}}#1", "{{closure}}#2"]), ("2", ["{closure#0}", "{closure#1}"])],
)
def test_rust_closures(tmp_path, debug, names):
    flags = ["-Zunstable-options", "-Csymbol-mangling-version=legacy", f"-Cdebuginfo={debug}"]
    argv = [need_tool("rustc"), *flags, "-Copt-level=1", SOURCES / "closures.rs", "-o", "app"]
    run(["env", "RUSTC_BOOTSTRAP=1", *argv], cwd=tmp_path)
    stacks = record(tmp_path / "app", flags=["-F", "4000"])
    for name in names:
        assert stacks.containing(f"closures::main::{name}"), stacks


@pytest.mark.parametrize(
    ("folding", "name"), [("all", "idle or in_use or in_use_v2"), ("none", "in_use")]
)
def test_folded_code(folding, name):
    need_tool("ld.lld", "lld")
    flags = ["-O1", "-fno-ipa-icf", "-ffunction-sections", "-fuse-ld=lld", f"-Wl,--icf={folding}"]
    assert_mostly(
        record(workload("names/folded.c", *flags, name="app"), MILLISECONDS), "main", name
    )


@pytest.mark.extra
def test_cython(tmp_path):
    (tmp_path / "shop.pyx").write_text(
        "cdef double weigh(long n):\n"
        "    return sum([i ** 0.5 for i in range(n)])\n"
        "class Cart:\n"
        "    def total(self):\n"
        "        for _ in range(100): weigh(20000)\n"
    )
    python = tools.conda("python=3.12.15")
    run([tools.pypi("cython==3.1.4") / "bin/cython", "shop.pyx"], cwd=tmp_path)
    flags = ["-shared", "-fPIC", f"-I{python}/include/python3.12", "-o", "shop.so"]
    run(["gcc", *flags, "shop.c"], cwd=tmp_path)
    script = f"import sys; sys.path.append('{tmp_path}'); import shop; shop.Cart().total()"
    stacks = record(python / "bin/python", "-c", script)
    assert stacks.containing("shop.Cart.total", "shop.weigh"), stacks
