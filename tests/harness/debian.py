"""Debian's packages for any CPU, unpacked into the tool cache and never installed.

They come from the mirror that this machine already uses, through apt with a state of its own.
"""

import contextlib
import os
import platform
import re
import tempfile
from pathlib import Path

from . import tools
from .needs import missing, need_tool
from .paths import ROOT
from .processes import run

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el"}
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
USERLAND = ["base-files", "busybox-static", "coreutils", "dash", "libstdc++6", "util-linux"]


def _sources(suite, architecture):
    listing = run([need_tool("apt-get"), "indextargets", "--format", "$(LABEL)|$(REPO_URI)"])
    mirrors = dict(line.split("|", 1) for line in listing.stdout.splitlines())
    if "Debian" not in mirrors:
        missing("apt knows no Debian mirror (apt-get update)")
    suites = {"Debian": suite} | (
        {} if suite == "sid" else {"Debian-Security": f"{suite}-security"}
    )
    return "".join(
        f"deb [arch={architecture} signed-by={KEYRING}] {mirrors[label]} {name} main\n"
        for label, name in suites.items()
        if label in mirrors
    )


@contextlib.contextmanager
def _apt(suite, cpu):
    """Yields apt(program, *arguments), and the folder that it downloads to."""
    architecture = ARCHITECTURES[cpu]
    with tempfile.TemporaryDirectory(prefix="smolder-apt-") as name:
        state = Path(name)
        for folder in ("lists", "archives"):
            (state / folder / "partial").mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(_sources(suite, architecture))
        settings = {
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
        }
        options = [f"-o{key}={value}" for key, value in settings.items()]

        def apt(program, *arguments):
            argv = [program, *options, *arguments]
            return run(argv, cwd=state / "archives", timeout=tools.INSTALL_SECONDS).stdout

        apt("apt-get", "update")
        yield apt, state / "archives"


def _unpack(archives, root):
    for name in ("bin", "lib", "lib64", "sbin"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    script = 'set -o pipefail; dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink'
    for package in sorted(archives.glob("*.deb")):
        run(["bash", "-c", script, package], cwd=root)
    # The cross linker would follow an absolute link out of the tree.
    for link in (root / "usr").rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def tree(cpu, *packages):
    """A Debian 12 tree for `cpu`: smolder's libraries, a shell, and any further `packages`."""
    table = (ROOT / "mk/packages.txt").read_text()
    packages = [*re.findall(r"^libraries (\S+)", table, re.MULTILINE), *USERLAND, *packages]

    def fill(root):
        with _apt("bookworm", cpu) as (apt, archives):
            apt("apt-get", "install", "-y", "--download-only", "--no-install-recommends", *packages)
            _unpack(archives, root)

    return tools.install(f"debian-{cpu}", packages, fill)


def unpacked(*packages, cpu=None):
    """A tree with only these packages of Debian 12, by default for this machine's CPU."""
    cpu = cpu or platform.machine()

    def fill(root):
        with _apt("bookworm", cpu) as (apt, archives):
            apt("apt-get", "download", *packages)
            _unpack(archives, root)

    return tools.install(f"debian-{packages[0]}-{cpu}", packages, fill)


def unstable_jre(release, cpu="x86_64"):
    """The home of a Java runtime from Debian's unstable suite, which runs on that suite's libc."""
    home = f"usr/lib/jvm/java-{release}-openjdk-{ARCHITECTURES[cpu]}"
    packages = [f"openjdk-{release}-jre-headless", "libc6", "libstdc++6", "libgcc-s1", "zlib1g"]

    def fill(root):
        with _apt("sid", cpu) as (apt, archives):
            apt("apt-get", "download", *packages)
            _unpack(archives, root)
        patch = [need_tool("patchelf"), root / home / "bin/java"]
        libraries = root / f"usr/lib/{cpu}-linux-gnu"
        (loader,) = libraries.glob("ld-linux-*")
        run([*patch, "--set-interpreter", loader])
        folders = f"$ORIGIN/../lib:$ORIGIN/../lib/jli:{libraries}"
        run([*patch, "--force-rpath", "--set-rpath", folders])

    return tools.install(f"debian-jre-{release}-{cpu}", packages, fill) / home


def kernel(suite, cpu, flavour):
    """A tree with the kernel and modules that linux-image-FLAVOUR stands for, and a busybox."""

    def fill(root):
        with _apt(suite, cpu) as (apt, archives):
            depends = apt("apt-cache", "depends", f"linux-image-{flavour}")
            image = re.search(r"Depends: (linux-image-\S+)", depends)[1]
            apt("apt-get", "download", image, "busybox-static")
            _unpack(archives, root)
        (version,) = (root / "lib/modules").iterdir()
        run([need_tool("depmod", "kmod"), "-b", root, version.name])

    return tools.install(f"linux-{suite}-{flavour}", cpu, fill)


def newer(suite, *packages, cpu="x86_64"):
    """Packages of a later suite with all that they need: the tree, and a command's first words."""

    def fill(root):
        with _apt(suite, cpu) as (apt, archives):
            apt("apt-get", "install", "-y", "--download-only", "--no-install-recommends", *packages)
            _unpack(archives, root)

    root = tools.install(f"debian-{suite}-{packages[0]}-{cpu}", packages, fill)
    libraries = root / f"usr/lib/{cpu}-linux-gnu"
    return root, [next(libraries.glob("ld-linux-*")), "--library-path", libraries]
