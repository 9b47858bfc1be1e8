"""`smolder top`, as it looks in tmux."""

import re
import shlex
import sys

import pytest

from harness import (
    SMOLDER,
    WORKLOADS,
    assert_share,
    need_bpf,
    need_tool,
    run,
    smolder,
    wait_for,
    workload,
)


class Screen:
    """A tmux server of its own, with one window."""

    def __init__(self, socket):
        self.tmux = [need_tool("tmux"), "-u", "-f", "/dev/null", "-S", socket]

    def start(self, *arguments, prefix=""):
        command = f"{prefix}{shlex.join(map(str, [SMOLDER, 'top', *arguments]))}"
        # Python's readline may have exported these, and ncurses then ignores the real size.
        script = "unset LINES COLUMNS; trap : INT; echo before; "
        script += f'{command}; echo "status $?"; stty -a; exec cat'
        run([*self.tmux, "new-session", "-d", "-x", 100, "-y", 24, "sh", "-c", script])

    def text(self):
        return run([*self.tmux, "capture-pane", "-p", "-J", "-S", "-"]).stdout

    def wait(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.text(), re.MULTILINE), pattern).string
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text()}") from None

    def press(self, *keys):
        run([*self.tmux, "send-keys", *keys])


@pytest.fixture
def screen(tmp_path):
    need_bpf()
    screen = Screen(tmp_path / "tmux")
    yield screen
    run([*screen.tmux, "kill-server"], status=None)


def rows(text):
    """The first share of each row, by its name."""
    found = re.findall(r"^ +([\d.]+)% +(?:[\d.]+% +)?(\S+)", text, re.MULTILINE)
    return {name: float(share) / 100 for share, name in found}


def test_functions_callers_and_a_new_size(screen):
    screen.start("--", workload("three_shares.c", "-fno-inline-functions"), 600)
    screen.wait(r"^\d{4,} samples so far(?s:.*)^ +(9\d|100)\.\d% +\S+ +(inlined|spin) ")
    screen.press("Space")
    text = screen.wait("paused")
    cpus, seconds = re.search(r"last ([\d.]+)s: ([\d.]+) CPUs", text).groups()
    count = round(999 * float(cpus) * float(seconds))
    screen.press("Enter")
    assert list(rows(screen.wait("^Callers of inlined"))) == ["spin"]
    screen.press("Enter")
    callers = rows(screen.wait("^Callers of spin > inlined"))
    assert set(callers) == {"half", "third", "fifth"}
    for name, share in {"half": 0.5, "third": 0.3, "fifth": 0.2}.items():
        assert_share(callers[name] * count, count, share, slack=0.02)

    run([*screen.tmux, "resize-window", "-x", 30, "-y", 7])
    screen.wait(r"half.*\n.*third.*\nq quit .*\.\.\.$")
    run([*screen.tmux, "resize-window", "-x", 120, "-y", 30])
    screen.wait(r"fifth.*\n(.*\n){22}q quit .*pause")

    screen.press("Escape")
    screen.wait("^Callers of inlined")
    screen.press("q")
    text = screen.wait("^status 0$(?s:.*)icanon")
    assert "before\n" in text
    assert " icanon" in text
    assert " echo " in text


def test_threads_and_hostile_names_beside_a_command_that_prints(screen):
    screen.start("--", sys.executable, WORKLOADS / "python/two_threads.py")
    text = screen.wait(r"(?s)(?=.* left )(?=.* evil\?\[2J\?\]0;t\?名前 )")
    assert text.startswith("smolder top: python")
    assert "chatter" not in text

    screen.press("Space", "t")
    order = list(rows(screen.wait("^Threads")))
    screen.press(*["Down"] * order.index("left-thread"), "Enter")
    text = screen.wait(r"^Functions in left-thread \(tid")
    assert "left" in rows(text)
    assert "evil" not in text

    screen.press("o")
    screen.wait(r"(?s)smolder top.*^\?\[2J\?\[Hchatter \d+")
    screen.press("C-c")
    screen.wait("^status 130$")


def test_running_processes_are_listed_and_opened(screen, spawn):
    busy = spawn([workload("three_shares.c", "-fno-inline-functions"), 600])
    other = spawn([sys.executable, WORKLOADS / "python/two_threads.py"])
    screen.start("-p", f"{busy.pid},{other.pid}")
    screen.wait("^Functions")
    screen.press("p")
    screen.wait(rf"(?s)^Processes(?=.*pid {busy.pid}\b)(?=.*pid {other.pid}\b)")
    screen.press("Space")
    lines = [line for line in screen.wait("paused").splitlines() if " pid " in line]
    assert len(lines) == 2
    screen.press(*["Down"] * (f"pid {busy.pid}" in lines[1]), "Enter")
    functions = rows(screen.wait(rf"^Functions in .*pid {busy.pid}\)"))
    assert "main" in functions
    assert "left" not in functions
    busy.kill()
    other.kill()
    screen.wait("^status 0$")


def test_the_end_of_a_commands_output_and_its_status_are_passed_on(screen):
    screen.start("--", "sh", "-c", "yes $(seq -s '' 400) | head -n 3000; echo last >&2; exit 7")
    assert re.search("^last$", screen.wait("^status 7$"), re.MULTILINE)


def test_a_command_that_cannot_run(screen):
    screen.start("--", "/no/such/program")
    assert "cannot run /no/such/program" in screen.wait("^status 127$")


@pytest.mark.parametrize("kind", ["dumb", "unheard-of"])
def test_a_terminal_that_cannot_be_drawn_on(screen, tmp_path, kind):
    screen.start("--", "touch", tmp_path / "ran", prefix=f"TERM={kind} ")
    assert f'terminal of type "{kind}"' in screen.wait("^status 1$")
    assert not (tmp_path / "ran").exists()


def test_without_a_terminal_nothing_is_run(tmp_path):
    result = smolder("top", "--", "touch", tmp_path / "ran", status=2)
    assert "top needs a terminal" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_other_verbs_do_not_load_the_terminal_library():
    assert not re.search("curses|tinfo", run(["ldd", SMOLDER]).stdout)
