"""What -o does under every verb, tried through `view`."""

import os
import stat
import threading

import pytest

from harness import need_root, smolder

STACKS = "app;main 3\n"
USER = 4242
SUDO = {**os.environ, "SUDO_UID": str(USER), "SUDO_GID": str(USER + 1)}


@pytest.fixture
def view(tmp_path):
    def run_view(*flags, **options):
        return smolder("view", "-", *flags, input=STACKS, cwd=tmp_path, **options)

    return run_view


def test_the_extension_picks_the_format_in_any_case(view, tmp_path):
    starts = {
        "a.HTML": b"<!DOCTYPE",
        "a.svg": b"<?xml",
        "a.Pb.Gz": b"\x1f\x8b",
        "a.txt": b"samples: 3",
        os.fsdecode(b"\xff .folded"): STACKS.encode(),
    }
    view(*(f"-o{name}" for name in starts))
    assert sorted(os.listdir(tmp_path)) == sorted(starts)
    for name, start in starts.items():
        assert (tmp_path / name).read_bytes().startswith(start)


def test_the_default_is_a_page(view, tmp_path):
    assert "wrote profile.html" in view().stderr
    assert os.listdir(tmp_path) == ["profile.html"]


@pytest.mark.parametrize(
    "flags, status, fix",
    [
        (["-o", "a.png"], 2, "end it in .html"),
        (["-o", "-"], 2, "add --format"),
        (["-o", "-", "--format", "png"], 2, "use html, svg"),
        (["--format", "svg"], 2, "disagrees"),
        (["-o", "-", "-o", "/dev/stdout", "--format", "text"], 2, "only one"),
        (["-o", "a.jsonl"], 2, "no sample times"),
        (["--colour"], 2, "smolder view --help"),
        (["-o"], 2, "smolder view --help"),
        (["--fail-above", "1%"], 2, "--base"),
        (["-o", "nowhere/a.svg"], 1, "folder does not exist"),
        (["-o", "kept.txt/a.svg"], 1, "Not a directory"),
        (["-o", "/tmp", "--format", "svg"], 1, "Is a directory"),
        (["--base", "absent"], 1, "cannot read absent"),
        (["--base", "./kept.txt"], 2, "also an output"),
    ],
)
def test_a_mistake_is_named_and_destroys_nothing(view, tmp_path, flags, status, fix):
    (tmp_path / "kept.txt").write_text("precious")
    assert fix in view("-o", "kept.txt", *flags, status=status).stderr
    assert os.listdir(tmp_path) == ["kept.txt"]
    assert (tmp_path / "kept.txt").read_text() == "precious"


def test_a_file_is_replaced_whole_and_stays_private(view, tmp_path):
    path = tmp_path / "a.folded"
    path.write_text("old")
    path.chmod(0o600)
    (tmp_path / "link.folded").symlink_to("a.folded")
    with path.open() as reader:
        view("-o", "link.folded")
        assert reader.read() == "old"
    assert path.read_text() == STACKS
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_full_disk_does_not_cost_the_other_outputs(view, tmp_path):
    result = view("-o", "/dev/full", "--format", "svg", "-o", "a.folded", status=1)
    assert "No space left" in result.stderr
    assert (tmp_path / "a.folded").read_text() == STACKS


def test_devices_and_pipes_are_written_in_place(view, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    received = []
    reader = threading.Thread(
        target=lambda: received.append((tmp_path / "pipe").read_text()), daemon=True
    )
    reader.start()
    result = view("-o", "pipe", "-o", "/dev/null", "-o", "/dev/stdout", "--format", "folded")
    reader.join()
    assert [result.stdout, *received] == [STACKS, STACKS]
    assert (tmp_path / "pipe").is_fifo()


def test_standard_output_may_be_a_file_that_is_appended_to(view, tmp_path):
    (tmp_path / "log").write_text("before\n")
    with (tmp_path / "log").open("a") as log:
        view("-o", "/dev/stdout", "--format", "folded", stdout=log)
    assert (tmp_path / "log").read_text() == "before\n" + STACKS


def test_under_sudo_the_file_belongs_to_the_user(view, tmp_path):
    need_root()
    view(env=SUDO)
    status = (tmp_path / "profile.html").stat()
    assert (status.st_uid, status.st_gid) == (USER, USER + 1)


@pytest.mark.parametrize(
    "target, path", [("theirs/a.txt", "link.txt"), ("theirs", "link.txt/a.txt")]
)
def test_root_follows_a_users_link_only_into_that_users_folder(view, tmp_path, target, path):
    need_root()
    victim = tmp_path / "theirs" / "a.txt"
    victim.parent.mkdir()
    victim.write_text("precious")
    (tmp_path / "link.txt").symlink_to(target)
    os.lchown(tmp_path / "link.txt", USER, USER)
    assert "symbolic link" in view("-o", path, env=SUDO, status=1).stderr
    assert (victim.read_text(), victim.stat().st_uid) == ("precious", 0)

    os.chown(victim.parent, USER, USER)
    view("-o", path, env=SUDO)
    assert victim.read_text().startswith("samples: 3")
