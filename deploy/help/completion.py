"""Completion scripts for bash and zsh."""

import re
import shlex

# What to offer for an option's value, by the start of its name in the help: bash, zsh.
VALUES = {
    "FILE": ("_filedir", "_files"),
    "DIR": ("_filedir -d", "_files -/"),
    "PATH": ("_filedir", "_files"),
    "PID": ("_pids", "_pids"),
}

BASH = """\
# bash completion for smolder, generated from its --help.
_smolder() {
	local cur prev words cword split options at
	_init_completion -s || return
	for ((at = 2; at < COMP_CWORD; at++)); do
		if [[ ${COMP_WORDS[at]} == -- && ${words[1]} == @(%(commanding)s) ]]; then
			_command_offset $((at + 1))
			return
		fi
	done
	if ((cword == 1)); then
		mapfile -t COMPREPLY < <(compgen -W '%(verbs)s --help --version' -- "$cur")
		return
	fi
	case ${words[1]} in
%(cases)s	esac
	mapfile -t COMPREPLY < <(compgen -W "$options" -- "$cur")
} && complete -F _smolder smolder
"""

ZSH = """\
#compdef smolder
# Generated from smolder's --help.
local -a verbs=(%(verbs)s)
if ((CURRENT == 2)); then
	_describe verb verbs
	return
fi
shift words
((CURRENT--))
local dashes=${words[(i)--]}
if [[ $words[1] == (%(commanding)s) ]] && ((dashes < CURRENT)); then
	shift $dashes words
	((CURRENT -= dashes))
	_normal
	return
fi
case $words[1] in
%(cases)sesac
"""


def _offers(option):
    return VALUES.get(re.match(r"[A-Z]*", option.value)[0], (":", " "))


def _takes_files(verb):
    return "FILE" in verb.synopsis


def _commanding(verbs):
    return "|".join(verb.name for verb in verbs if "COMMAND" in verb.synopsis)


def _bash_case(verb):
    lines = [f"{verb.name})", "\tcase $prev in"]
    for option in verb.options:
        if option.value:
            lines.append(f"\t{' | '.join(option.names)}) {_offers(option)[0]}; return ;;")
    lines.append("\tesac")
    if _takes_files(verb):
        lines.append("\t[[ $cur == -* ]] || { _filedir; return; }")
    lines.append(f"\toptions='{' '.join(option.long for option in verb.options)}' ;;")
    return "".join(f"\t{line}\n" for line in lines)


def bash(verbs):
    return BASH % {
        "verbs": " ".join(verb.name for verb in verbs),
        "commanding": _commanding(verbs),
        "cases": "".join(map(_bash_case, verbs)),
    }


def _zsh_specs(verb):
    for option in verb.options:
        text, value = (re.sub(r"([][:\\])", r"\\\1", part) for part in (option.text, option.value))
        for name in option.names:
            joiner = "=" if name == option.long else "+"
            yield (
                f"*{name}{joiner}[{text}]:{value}:{_offers(option)[1]}"
                if value
                else f"{name}[{text}]"
            )
    if _takes_files(verb):
        yield "*:file:_files"


def zsh(verbs):
    def case(verb):
        specs = "".join(f" \\\n\t\t{shlex.quote(spec)}" for spec in _zsh_specs(verb))
        return f"{verb.name})\n\t_arguments{specs} ;;\n"

    return ZSH % {
        "verbs": shlex.join(f"{verb.name}:{verb.title}" for verb in verbs),
        "commanding": _commanding(verbs),
        "cases": "".join(map(case, verbs)),
    }
