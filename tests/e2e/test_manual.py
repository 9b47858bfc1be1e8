"""The man pages and the shell completion say what --help says."""

import re
import sys

import pytest

from harness import ROOT, SMOLDER, need_tool, run, smolder

VERBS = ["record", "top", "view", "agent", "query", "doctor"]

BASH_COMPLETE = """
source /usr/share/bash-completion/bash_completion
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"
COMP_POINT=${#COMP_LINE}
_smolder 2>/dev/null
printf '%s\\n' "${COMPREPLY[@]}"
"""
# zsh completes only on a terminal. This types a line and a tab there, and prints the result.
ZSH_COMPLETE = r"""
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -uD"
zpty -w shell 'show() { print -r "<$BUFFER>" >line; exit }; zle -N show; bindkey "^B" show'
zpty -w shell 'print is-$((40 + 2))'
zpty -r shell ignored '*is-42*'
zpty -wn shell "$2"$'\t\002'
zpty -r shell >/dev/null
cat line
"""


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    folder = tmp_path_factory.mktemp("share")
    run([sys.executable, "-B", ROOT / "deploy/help/generate.py", SMOLDER, folder])
    return folder


def long_options(verb):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", smolder(verb, "--help").stdout, re.MULTILINE))


def bash_offers(share, *words, cwd=None):
    script = share / "bash-completion/completions/smolder"
    return set(
        run(["bash", "-c", BASH_COMPLETE, script, "smolder", *words], cwd=cwd).stdout.split()
    )


@pytest.mark.parametrize("verb", VERBS)
def test_man_page_renders_with_every_option(share, verb):
    page = run(
        [need_tool("man", "man-db"), "--warnings", "-l", share / f"man/man1/smolder-{verb}.1"]
    )
    assert page.stderr == ""
    listed = page.stdout.partition("\nOPTIONS\n")[2]
    assert long_options(verb) <= set(re.findall(r"--[\w-]+", listed))


@pytest.mark.parametrize("verb", VERBS)
def test_bash_offers_the_verb_and_its_options(share, verb):
    assert bash_offers(share, verb[:3]) == {verb}
    assert bash_offers(share, verb, "--") == long_options(verb)


def test_bash_offers_files_and_commands_where_they_belong(share, tmp_path):
    (tmp_path / "before.pb.gz").touch()
    assert bash_offers(share, "view", "be", cwd=tmp_path) == {"before.pb.gz"}
    assert bash_offers(share, "view", "x", "--base", "be", cwd=tmp_path) == {"before.pb.gz"}
    assert "sha256sum" in bash_offers(share, "record", "--", "sha256s")


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("rec", "record "),
        ("agent --data-d", "agent --data-dir="),
        ("view x --base be", "view x --base before.pb.gz "),
        ("record -- sha256s", "record -- sha256sum "),
    ],
)
def test_zsh_completes(share, tmp_path, typed, completed):
    (tmp_path / "before.pb.gz").touch()
    argv = [need_tool("zsh"), "-fc", ZSH_COMPLETE, "zsh", share / "zsh/site-functions"]
    assert (
        run([*argv, f"smolder {typed}"], cwd=tmp_path, timeout=60).stdout
        == f"<smolder {completed}>\n"
    )
