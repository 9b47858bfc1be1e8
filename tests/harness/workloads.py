"""Compiling the programs in tests/workloads/."""

from .cache import cached
from .needs import need_tool
from .paths import BUILD, WORKLOADS
from .processes import run

COMPILERS = {".c": "gcc", ".S": "gcc", ".s": "gcc", ".cc": "g++", ".cpp": "g++"}


def workload(source, *flags, name=None, compiler=None):
    """Compiles tests/workloads/SOURCE, once for each set of flags, and returns the program's path.

    `flags` follow "-O2 -g" and the source, so they can override those, and can name libraries
    and further sources in that folder. The program, and so its process, is called `name`: by
    default the source's stem. Tests share it, so copy it before changing it.
    """
    source = WORKLOADS / source
    name = name or source.stem
    argv = [need_tool(compiler or COMPILERS[source.suffix]), "-O2", "-g", source, *flags]
    inputs = [WORKLOADS / str(argument) for argument in argv[1:]]
    inputs += sorted({*WORKLOADS.glob("*.h"), *source.parent.glob("*.h")})
    key = [argv, [path.read_bytes() for path in inputs if path.is_file()]]

    def compile_into(folder):
        run([*argv, "-o", folder / name], cwd=WORKLOADS)

    return cached(BUILD / "workloads", name, key, compile_into) / name
