"""Man pages, in roff."""

import re

OVERVIEW = r"""
.SH NAME
smolder \- continuous CPU profiler for Linux
.SH SYNOPSIS
.B smolder
.I VERB
.RI [ OPTION ...]
.SH DESCRIPTION
smolder samples running programs with BPF, walks their stacks without needing frame pointers, and
names every frame. It records a flame graph on demand, or runs as an agent that keeps, serves and
ships what it samples. Sampling needs root and Linux 5.10 or later with BTF.
.SH OPTIONS
.TP
.BR \-h ", " \-\-help
List the verbs. After a verb, list its options.
.TP
.B \-\-version
Print the version.
""".lstrip()
STATUS = """.SH EXIT STATUS
0 for success, 1 for failure and 2 for a mistake in the arguments. When recording a command, that
command's status.
"""


def _text(text):
    text = text.replace("\\", r"\e").replace("-", r"\-")
    text = text.replace("'", r"\(aq").replace("`", r"\(ga")
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def _paragraphs(text):
    """Filled text, but for indented lines, which are commands and tables."""
    blocks = re.split(r"(^(?: .*\n)+)", _text(text) + "\n", flags=re.MULTILINE)
    roff = "".join(f".EX\n{block}.EE\n" if block[:1] == " " else block for block in blocks)
    return roff.replace("\n\n", "\n.PP\n")


def _header(name, version):
    # Options and paths must not be hyphenated.
    return f'.TH {_text(name.upper())} 1 "" "{version}" "User Commands"\n.nh\n.ad l\n'


def _option(option):
    names = ", ".join(rf"\fB{_text(name)}\fR" for name in option.names)
    value = rf" \fI{_text(option.value)}\fR" if option.value else ""
    return f".TP\n{names}{value}\n{_text(option.text)}\n"


def verb_page(verb, version):
    examples = re.sub(r"^Examples?:\n", "", verb.examples, flags=re.MULTILINE)
    sections = {
        "NAME": _text(f"smolder-{verb.name} - {verb.title}\n"),
        "SYNOPSIS": f".B smolder {verb.name}\n{_text(verb.synopsis)}\n",
        "DESCRIPTION": verb.description and _paragraphs(verb.description),
        "OPTIONS": "".join(map(_option, verb.options)),
        "EXAMPLES": examples and _paragraphs(examples),
        "SEE ALSO": ".BR smolder (1)\n",
    }
    body = "".join(f".SH {title}\n{text}" for title, text in sections.items() if text)
    return _header(f"smolder-{verb.name}", version) + body


def overview_page(verbs, version):
    entries = "".join(f".TP\n.BR smolder\\-{v.name} (1)\n{_text(v.title)}\n" for v in verbs)
    return f"{_header('smolder', version)}{OVERVIEW}.SH VERBS\n{entries}{STATUS}"
