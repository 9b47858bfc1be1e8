"""Who a command runs as, under the real sudo and with --user."""

import json
import os
import pwd
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import SMOLDER, need_bpf, need_tool, run, smolder

USER = pwd.getpwnam("daemon")
REPORT = """
import json, os, sys
open("made", "w")
facts = {"uids": os.getresuid(), "gids": os.getresgid(), "groups": os.getgroups()}
print(json.dumps({**facts, "prefix": sys.prefix, "environment": dict(os.environ)}))
"""


@pytest.fixture
def home():
    """A folder of the user's, with a virtualenv and a copy of smolder."""
    need_bpf()
    with tempfile.TemporaryDirectory(prefix="smolder-home-") as name:
        folder = Path(name)
        os.chown(folder, USER.pw_uid, USER.pw_gid)
        run(["/usr/bin/python3", "-m", "venv", "--without-pip", folder / "venv"])
        shutil.copy(SMOLDER, folder)
        yield folder


def typed(home, line):
    """Runs a shell's line as the user, who may use sudo in this mount namespace alone."""
    need_tool("sudo")
    rule = f"{USER.pw_name} ALL=(ALL) NOPASSWD: ALL"
    allow = f"mount -t tmpfs -o mode=755 none /etc/sudoers.d && echo '{rule}' >/etc/sudoers.d/test"
    become = ["setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--init-groups"]
    argv = ["unshare", "--mount", "sh", "-c", f'{allow} && exec "$@"', "sh", *become]
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(home), "COLOUR": "two\nlines"}
    line = line.replace("REPORT", f"python3 -c {shlex.quote(REPORT)}")
    result = run([*argv, "sh", "-c", f". venv/bin/activate; {line}"], cwd=home, env=environment)
    return json.loads(result.stdout)


def test_under_sudo_a_command_runs_as_it_would_without(home):
    ours = typed(home, "sudo EXTRA=1 ./smolder record -- REPORT")
    assert {(home / name).stat().st_uid for name in ("made", "profile.html")} == {USER.pw_uid}
    plain = typed(home, "EXTRA=1 REPORT")
    assert plain["prefix"] == str(home / "venv")
    assert ours.pop("environment").items() >= plain.pop("environment").items()
    assert ours == plain


@pytest.mark.parametrize(
    "line",
    [
        "sudo ./smolder record --user root -- REPORT",
        "sudo -s <<'END'\n./smolder record -- REPORT\nEND",
    ],
    ids=["user-root", "root-shell"],
)
def test_root_keeps_its_own_path_and_environment(home, line):
    report = typed(home, f"export SHELL=/bin/sh; {line}")
    assert report["uids"] == [0, 0, 0]
    assert report["prefix"] != str(home / "venv")
    assert "COLOUR" not in report["environment"]


def test_another_user_gets_nothing_of_the_one_who_typed(home):
    home.chmod(0o777)
    report = typed(home, "sudo ./smolder record --user nobody -- REPORT")
    nobody = pwd.getpwnam("nobody")
    assert (report["uids"], report["groups"]) == ([nobody.pw_uid] * 3, [nobody.pw_gid])
    assert report["environment"]["HOME"] == nobody.pw_dir
    assert "COLOUR" not in report["environment"]


def test_the_command_keeps_no_capability():
    need_bpf()
    command = ["grep", "-E", "^Cap(Prm|Eff|Amb)", "/proc/self/status"]
    result = smolder("record", "-o", "/dev/null", "--user", USER.pw_uid, "--", *command)
    assert result.stdout.split()[1::2] == ["0" * 16] * 3


def test_a_user_that_cannot_be_taken_on_stops_the_command(home):
    without = ["setpriv", "--bounding-set=-setuid"]
    argv = [SMOLDER, "record", "-o", "/dev/null", "--user", USER.pw_name, "--", "touch", "made"]
    assert "cannot run touch as daemon" in run([*without, *argv], status=126, cwd=home).stderr
    assert not (home / "made").exists()
