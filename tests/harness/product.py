"""Running the smolder that was built."""

from .needs import need_bpf
from .paths import SMOLDER
from .processes import run
from .stacks import parse_folded, parse_jsonl


def smolder(*arguments, **options):
    """Runs build/smolder to its end. Options are those of `run`, such as status=2."""
    return run([SMOLDER, *arguments], **options)


def _record(format_name, command, flags, options):
    need_bpf()
    target = ["--", *command] if command else []
    return smolder("record", *flags, "-o", "-", "--format", format_name, *target, **options)


def record(*command, flags=(), **options):
    """Records a command and returns its `Stacks`. Without one, `flags` must name the target."""
    result = _record("folded", command, flags, options)
    stacks = parse_folded(result.stdout)
    stacks.log = result.stderr
    return stacks


def record_samples(*command, flags=(), **options):
    """As `record`, but returns the objects of the jsonl output."""
    return parse_jsonl(_record("jsonl", command, flags, options).stdout)
