"""`--source` puts into a page only the source files that the user meant."""

import os

import pytest

from harness import smolder
from harness.profiles import Frame, pprof


@pytest.fixture
def tree(tmp_path):
    """Each file's text is "text of" and its name."""
    names = ["src/a.py", "src/sub/b.c", "src/.hidden/c.py", "src/key.pem", "src/private.py"]
    for name in [*names, "src/closed/d.py", "src-old/e.py", "outside.py"]:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.parent.chmod(0o755)
        path.write_text(f"text of {path.name}\n")
        path.chmod(0o644)
    (tmp_path / "src/link.py").symlink_to(tmp_path / "outside.py")
    (tmp_path / "src/up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "src/pipe.py")
    return tmp_path


def embedded(tree, paths, *flags, line=1, **options):
    frames = [Frame("f", "python", str(path), line) for path in paths]
    (tree / "in").write_bytes(pprof(["samples/count"], [([frame], [1]) for frame in frames]))
    page = smolder("view", "in", *flags, "-o", "-", "--format", "html", cwd=tree, **options).stdout
    return sorted(part.partition('"')[0] for part in page.split('"text of ')[1:])


def test_files_are_found_by_absolute_relative_and_mapped_paths(tree):
    assert embedded(tree, [tree / "src/a.py"]) == []
    assert embedded(tree, [tree / "src/x/../a.py", "./sub/b.c"], "--source=src") == ["a.py", "b.c"]
    assert embedded(tree, ["/app/a.py", "/other/sub/b.c"], "--source=/app=src") == ["a.py"]
    assert embedded(tree, ["a.py"], "--source=src", line=50) == []


def test_no_path_leads_to_another_file(tree):
    below = ["../outside.py", "link.py", "up/outside.py", ".hidden/c.py", "key.pem", "pipe.py"]
    paths = [*below, *(tree / "src" / name for name in below), tree / "src-old/e.py", "a.py"]
    assert embedded(tree, paths, "--source=src") == ["a.py"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_reads_only_what_the_user_who_asked_could(tree):
    (tree / "src/private.py").chmod(0o600)
    (tree / "src/closed").chmod(0o700)
    paths = ["a.py", "private.py", "closed/d.py"]
    sudo = {**os.environ, "SUDO_UID": "1234", "SUDO_GID": "1234"}
    assert embedded(tree, paths, "--source=src", env={**sudo, "SUDO_UID": "0"}) == ["a.py"]
    os.chown(tree / "src/private.py", 1234, 1234)
    assert embedded(tree, paths, "--source=src", env=sudo) == ["a.py", "private.py"]


def test_mistakes_are_named(tree):
    (tree / "in").write_text("main 1\n")
    assert "No such file" in smolder("view", "in", "--source=no", cwd=tree, status=1).stderr
    wrong = smolder("view", "in", "--source=src", "-o", "a.svg", cwd=tree, status=2)
    assert ".html" in wrong.stderr
