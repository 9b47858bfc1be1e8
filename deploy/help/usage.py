"""Reads smolder's --help, the one source of its man pages and shell completion."""

import re
import subprocess
from dataclasses import dataclass

OPTION = re.compile(r"^  (?:(-\w), )?(--[\w-]+)(?:=(.+?))?  +(.+)$", re.MULTILINE)


@dataclass
class Option:
    short: str
    long: str
    value: str  # such as FILE; empty for a switch
    text: str

    @property
    def names(self):
        return [name for name in (self.short, self.long) if name]


@dataclass
class Verb:
    name: str
    title: str
    synopsis: str
    description: str
    options: list[Option]
    examples: str


def output(program, *arguments):
    argv = [program, *arguments]
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, env={}).stdout.decode()


def _read_verb(program, name, title):
    # GOption prints the usage, the summary, blocks of options and the closing text, in that order.
    usage, *blocks = output(program, name, "--help").strip().split("\n\n")
    lists = [index for index, block in enumerate(blocks) if re.match(r"\w+ Options:\n", block)]
    listed = "\n".join(blocks[lists[0] : lists[-1] + 1])
    options = [Option(*fields) for fields in OPTION.findall(listed)]
    if len(options) != len(re.findall(r"^  -", listed, re.MULTILINE)):
        raise ValueError(f"an option of `smolder {name} --help` has no description")
    return Verb(
        name=name,
        title=title,
        synopsis=usage.partition(f"smolder {name} ")[2].replace("\N{HORIZONTAL ELLIPSIS}", "..."),
        description="\n\n".join(blocks[: lists[0]]),
        options=sorted(options, key=lambda option: option.long == "--help"),
        examples="\n\n".join(blocks[lists[-1] + 1 :]),
    )


def read_verbs(program):
    listed = re.findall(r"^  (\w+) +(.+)$", output(program, "--help"), re.MULTILINE)
    return [_read_verb(program, name, title) for name, title in listed]
