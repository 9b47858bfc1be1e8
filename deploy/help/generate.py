"""generate.py PROGRAM FOLDER writes man pages and completion scripts, laid out as under share/."""

import sys
from pathlib import Path

import completion
import man
import usage


def main(program, folder):
    verbs = usage.read_verbs(program)
    version = usage.output(program, "--version").strip()
    files = {
        "man/man1/smolder.1": man.overview_page(verbs, version),
        **{f"man/man1/smolder-{verb.name}.1": man.verb_page(verb, version) for verb in verbs},
        "bash-completion/completions/smolder": completion.bash(verbs),
        "zsh/site-functions/_smolder": completion.zsh(verbs),
    }
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
