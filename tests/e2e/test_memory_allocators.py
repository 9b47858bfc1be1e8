"""`heap` on each language and allocator, for a command and under -p."""

import os
import platform
import re

import pytest

from harness import WORKLOADS, assert_share, missing, need_tool, run, workload
from harness.memory import CALLS, LEAKED, MIB, of_command, of_running, program, under

ALLOCATORS = {
    "jemalloc": ("libjemalloc.so.2", "libjemalloc2"),
    "tcmalloc": ("libtcmalloc_minimal.so.4", "libtcmalloc-minimal4"),
    "mimalloc": ("libmimalloc.so.", "libmimalloc2.0, or libmimalloc3"),
}
COMPILERS = {"C": "gcc", "musl": "musl-gcc", "C++": "g++"}
LANGUAGES = [*COMPILERS, "Rust", "Python"]
both_ways = pytest.mark.parametrize("recorder", [of_command, of_running])


def marked(mark, values):
    return [pytest.param(value, marks=mark) for value in values]


def library(allocator):
    name, package = ALLOCATORS[allocator]
    found = re.search(
        rf"=> (\S+/{re.escape(name)}\d*)$", run(["/sbin/ldconfig", "-p"]).stdout, re.M
    )
    return found[1] if found else missing(f"{allocator} is not installed: it is in {package}")


def preloading(allocator):
    return {**os.environ, "LD_PRELOAD": library(allocator)} if allocator in ALLOCATORS else None


def leaker(language, size, folder):
    if language == "Python":
        return ["/usr/bin/python3", WORKLOADS / "memory/leak.py", size]
    if language == "Rust":
        run([need_tool("rustc"), "-O", WORKLOADS / "memory/leak.rs", "-o", folder / "leak"])
        return [folder / "leak", size]
    return [program(compiler=COMPILERS[language]), "blocks", size]


def assert_leak(stacks):
    assert under(stacks, "leak") == LEAKED, stacks
    assert under(stacks, "churn") <= MIB, stacks


@pytest.mark.parametrize("language", ["C", "Python", *marked(pytest.mark.extra, ["C++", "Rust"])])
def test_a_leak_among_churn_is_charged_to_its_function(language, tmp_path):
    stacks = of_command("heap", *leaker(language, 460 if language == "Python" else 1000, tmp_path))
    assert_leak(stacks)
    assert "heap came from the preloaded sampler" in stacks.log
    assert "heap_unseen" not in stacks.log


@pytest.mark.parametrize("language", ["C", *marked(pytest.mark.extra, LANGUAGES[1:])])
def test_a_leak_in_a_running_process_is_found_by_uprobes(language, tmp_path):
    stacks = of_running("heap", *leaker(language, 32000, tmp_path))
    assert_leak(stacks)
    assert re.search(r"heap came from uprobes .* at least [\d.]+ ms", stacks.log)


@pytest.mark.runtimes
@pytest.mark.timeout(900)
@both_ways
@pytest.mark.parametrize("case", [*LANGUAGES, *ALLOCATORS])
def test_a_leak_of_small_blocks_is_found_everywhere(case, recorder, tmp_path):
    """Under -p a case takes millions of hits, and those allocators' hits are single-stepped."""
    language = case if case in LANGUAGES else "C++"
    size = 8000 if case in ALLOCATORS and recorder is of_running else 1000
    assert_leak(recorder("heap", *leaker(language, size, tmp_path), env=preloading(case)))


@both_ways
@pytest.mark.parametrize("allocator", ["glibc", "musl", *marked(pytest.mark.runtimes, ALLOCATORS)])
def test_each_way_to_allocate_counts_once(recorder, allocator):
    built = program(compiler="musl-gcc" if allocator == "musl" else "gcc")
    stacks = recorder("heap", built, "calls", env=preloading(allocator))
    assert {name: under(stacks, name) for name in CALLS} == dict.fromkeys(CALLS, 8 * MIB), stacks
    assert under(stacks, "by_failing") == 0


@both_ways
@pytest.mark.parametrize(
    "allocator", ["glibc", "tcmalloc", *marked(pytest.mark.extra, ["jemalloc", "mimalloc"])]
)
def test_each_new_counts_once_and_may_throw(recorder, allocator):
    if recorder is of_running and allocator != "glibc" and platform.machine() != "x86_64":
        pytest.skip("an allocator's own new is probed only on x86-64")
    linked = ["-Wl,--no-as-needed", library(allocator)] if allocator in ALLOCATORS else []
    # Debian builds mimalloc as C, and its new then aborts where it should throw.
    environment = {**os.environ, "NEVER_FAIL": "1"} if allocator == "mimalloc" else None
    stacks = recorder("heap", workload("memory/operators.cc", *linked), env=environment)
    owners = {"by_new": 8 * MIB, "by_delete": 0, "by_throwing": MIB}
    assert {name: under(stacks, name) for name in owners} == owners, stacks
    assert_share(under(stacks, "by_small_blocks") // (MIB // 2), 16 << 10, 1 / 512)
    assert under(stacks, "by_small_blocks"), stacks
    assert re.search(r"%  by_new ", stacks.log), "the summary looks past the allocator"
    assert "heap_unseen" not in stacks.log


def test_a_cpp_plugin_of_a_c_program_keeps_its_own_new():
    plugin = workload("memory/operators.cc", "-shared", "-fPIC")
    script = f"import ctypes; plugin = ctypes.CDLL('{plugin}'); plugin.by_throwing()"
    stacks = of_command("heap", "/usr/bin/python3", "-c", script)
    assert "caught" in stacks.log
    assert under(stacks, "by_throwing") == MIB, stacks


@both_ways
@pytest.mark.parametrize("provider", ["otel_memory", "ddheap"])
def test_another_sampler_is_read_by_its_probes(recorder, provider):
    stacks = recorder("heap", workload("memory/own_sampler.c", f'-DPROVIDER="{provider}"'))
    assert under(stacks, "leak") == stacks.total() == 16 * MIB, stacks
    assert "heap came from the otel_memory probes" in stacks.log
    assert "heap_unseen" not in stacks.log


def test_a_sampler_that_reports_no_frees_serves_only_alloc():
    built = workload("memory/own_sampler.c", "-DWITHOUT_FREE")
    assert under(of_command("alloc", built), "churn") == 32 * MIB
    assert under(of_command("heap", built), "churn") == 0
