"""A fresh clone installs, and packs into a .deb and a tarball; all work once the clone is gone."""

import os
import shutil
from types import SimpleNamespace

import pytest

from harness import (
    ROOT,
    free_port,
    need_bpf,
    need_tool,
    parse_folded,
    run,
    tools,
    wait_for,
    workload,
)

FOLDED = ["-o", "-", "--format", "folded"]


def make(checkout, *arguments, variables=(), **options):
    """Runs make as a user would, without the settings of the make that runs these tests."""
    environment = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], **dict(variables)}
    return run(["make", "-C", checkout, *arguments], env=environment, timeout=1200, **options)


def clone(folder):
    """Copies what git would commit, so that the tests judge the files as they are now."""
    names = run([need_tool("git"), "ls-files", "-zco", "--exclude-standard"], cwd=ROOT).stdout
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    need_tool("dh", "debhelper")
    folder = tmp_path_factory.mktemp("made")
    checkout = clone(folder / "checkout")
    make(checkout, f"-j{os.cpu_count()}", "install", f"DESTDIR={folder}/installed", "PREFIX=/opt/s")
    make(checkout, "deb")
    make(checkout, "portable")
    (tarball,) = checkout.glob("build/smolder-*.tar.gz")
    (folder / "bare/usr").mkdir(parents=True)
    run(["tar", "-C", folder / "bare/usr", "--strip-components=1", "-xf", tarball])
    (package,) = checkout.glob("build/smolder_*.deb")
    package = shutil.copy(package, folder)
    run(["dpkg-deb", "--raw-extract", package, folder / "unpacked"])
    shutil.rmtree(checkout)
    return SimpleNamespace(
        deb=package,
        tarball=folder / "bare/usr",
        install=folder / "installed/opt/s",
        package=folder / "unpacked/usr",
    )


@pytest.fixture(params=["install", "package"])
def prefix(request, made):
    return getattr(made, request.param)


def test_plain_make_names_a_missing_library_and_builds_nothing(tmp_path):
    pkg_config = tmp_path / "pkg-config"
    pkg_config.write_text('#!/bin/sh\n[ "$2" != jansson ] && exec pkg-config "$@"\n')
    pkg_config.chmod(0o755)
    result = make(ROOT, f"BUILD={tmp_path}/build", f"PKG_CONFIG={pkg_config}", "-j2", status=2)
    assert "sudo apt-get install --no-install-recommends libjansson-dev\n" in result.stderr
    assert not (tmp_path / "build").exists()


def test_plain_make_names_a_library_that_is_too_old(tmp_path):
    (tmp_path / "libbpf.pc").write_text("Name: libbpf\nDescription: -\nVersion: 0.5.0\n")
    result = make(
        ROOT, f"BUILD={tmp_path}/build", variables={"PKG_CONFIG_PATH": tmp_path}, status=2
    )
    assert "needs libbpf 1.0 or later, and this host has 0.5.0" in result.stderr
    assert not (tmp_path / "build").exists()


@pytest.mark.parametrize("variables", [{}, {"CI": "true"}, {"WERROR": "1"}])
def test_warnings_are_errors_only_when_asked(tmp_path, variables):
    lines = make(ROOT, "-n", f"BUILD={tmp_path}", variables=variables).stdout.splitlines()
    compilations = [line for line in lines if " -c -o " in line]
    assert any("-target bpf" in line for line in compilations)
    assert {"-Werror" in line for line in compilations} == {bool(variables)}


@pytest.mark.extra
def test_package_passes_lintian(made):
    run([need_tool("lintian"), "--fail-on", "error,warning", made.deb])


@pytest.mark.extra
def test_package_keeps_an_edited_configuration(made):
    assert (made.package.parent / "DEBIAN/conffiles").read_text() == "/etc/smolder/agent.conf\n"


@pytest.mark.extra
def test_unit_starts_the_program_where_it_was_installed(made):
    unit = (made.install / "lib/systemd/system/smolder.service").read_text()
    assert "\nExecStart=/opt/s/bin/smolder agent" in unit


@pytest.mark.extra
def test_installed_program_records(prefix, tmp_path):
    need_bpf()
    outputs = ["-o", "out.html", "-o", "out.folded"]
    run(
        [prefix / "bin/smolder", "record", *outputs, "--", workload("call_tree.c"), 0.3],
        cwd=tmp_path,
    )
    assert parse_folded((tmp_path / "out.folded").read_text()).ending("main", "branch", "user_leaf")
    assert "<script" in (tmp_path / "out.html").read_text()


@pytest.mark.extra
def test_installed_agent_runs_with_the_installed_configuration(prefix, tmp_path, spawn, cgroup):
    need_bpf()
    program, port, data = prefix / "bin/smolder", free_port(), ["--data-dir", tmp_path / "data"]
    config = next(p / "etc/smolder/agent.conf" for p in prefix.parents if (p / "etc").exists())
    flags = ["--config", config, "--cgroup", cgroup, "--listen", f"127.0.0.1:{port}", "-F", 199]
    agent = spawn([program, "agent", *data, *flags], cwd=tmp_path)

    def healthy():
        assert agent.poll() is None, agent.output()
        return run(["curl", "-f", f"http://127.0.0.1:{port}/healthz"], status=None).returncode == 0

    wait_for(healthy, "the agent to be healthy")
    run(cgroup.wrap([workload("call_tree.c"), 0.5]))
    assert agent.stop() == 0, agent.output()
    history = run([program, "query", *data, "--from=-1h", *FOLDED], cwd=tmp_path)
    assert parse_folded(history.stdout).ending("main", "branch", "user_leaf")


@pytest.mark.extra
def test_tarball_records_where_there_is_nothing_but_glibc_2_34(made):
    need_bpf()
    root = made.tarball.parent
    (glibc,) = tools.conda("sysroot_linux-64=2.34").glob("*/sysroot/lib64")
    for folder in ("lib64", "dev", "proc", "sys", "tmp"):
        (root / folder).mkdir()
    for name in ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6"):
        shutil.copy(glibc / name, root / "lib64")
    shutil.copy(workload("call_tree.c"), root)
    script = 'for d in dev proc sys; do mount --rbind /$d $d; done; exec chroot . "$@"'
    command = ["/usr/bin/smolder", "record", *FOLDED, "--", "/call_tree", 0.3]
    result = run(["unshare", "--mount", "sh", "-ec", script, "sh", *command], cwd=root)

    assert parse_folded(result.stdout).ending("main", "branch", "user_leaf")


@pytest.mark.extra
def test_tarball_has_its_licences_and_can_be_linked_again(made, tmp_path):
    folder = shutil.copytree(made.tarball / "share/doc/smolder", tmp_path / "doc") / "licenses"
    run(["sh", "-c", (folder / "README").read_text().splitlines()[-1]], cwd=folder)

    assert run([folder / "smolder", "--version"]).stdout.startswith("smolder ")
    assert "LGPL" in (folder / "libglib2.0-dev").read_text()
    assert {"LGPL-2.1", "LGPL-3", "GPL-3", "Apache-2.0"} <= {
        *os.listdir(folder / "common-licenses")
    }


@pytest.mark.extra
def test_the_jvmti_agent_is_packed(made):
    for prefix in (made.package, made.tarball):
        assert (prefix / "lib/smolder/libsmolder-jvmti.so").exists()
