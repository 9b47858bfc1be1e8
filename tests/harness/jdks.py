"""The JDKs that Java's tests run on, and the programs in tests/workloads/java/."""

import platform
import zipfile
from pathlib import Path

import pytest

from . import debian, tools
from .cache import cached
from .needs import missing, need_tool
from .paths import BUILD, WORKLOADS
from .processes import run
from .workloads import workload

OLDEST, NEWEST = "11.0.30", "25.0.2"
OTHERS = ["17.0.18", "20.0.2", "21.0.10", "22.0.1", "23.0.2", "24.0.2"]
# Newer than any that conda-forge has.
UNSTABLE = ["26", "27", "28"]
VERSIONS = [
    "debian",
    *(pytest.param(version, marks=pytest.mark.extra) for version in (OLDEST, NEWEST)),
    *(pytest.param(version, marks=pytest.mark.runtimes) for version in OTHERS + UNSTABLE),
]
# For demo.Shapes. The second makes calls between compiled and interpreted code go on for ever.
SHAPE_FLAGS = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,demo.Shapes::pong"]


def jdk(version="debian"):
    """The home of Debian's JDK, or of one from conda-forge or Debian's unstable suite."""
    if version == "debian":
        return Path(need_tool("javac", "default-jdk-headless")).resolve().parents[1]
    if version in UNSTABLE:
        return debian.unstable_jre(version)
    return tools.conda(f"openjdk={version}") / "lib/jvm"


def classes():
    """A class path with the workloads, for any version."""
    sources = sorted((WORKLOADS / "java").glob("*.java"))

    def compile_into(folder):
        run([jdk() / "bin/javac", "-encoding", "UTF-8", "--release", "11", "-d", folder, *sources])

    return cached(
        BUILD / "workloads", "java", [path.read_bytes() for path in sources], compile_into
    )


def jni_library(build=workload):
    include = jdk() / "include"
    flags = ["-shared", "-fPIC", f"-I{include}", f"-I{include}/linux"]
    return build("java/shapes.c", *flags, name="libshapes.so")


def async_profiler():
    """Its agent library, from its makers' jar."""
    artifact = "tools.profiler:async-profiler:4.1"
    machine = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())

    def fill(folder):
        copy = ["dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
        run([need_tool("mvn", "maven"), "-q", "-B", *copy], cwd=folder, timeout=1800)
        zipfile.ZipFile(next(folder.glob("*.jar"))).extractall(folder)

    if not machine:
        missing("async-profiler has no build for this CPU")
    return tools.install("async-profiler", artifact, fill) / f"linux-{machine}/libasyncProfiler.so"
