"""Parses, prints and compares the standard library's own sources for ever."""

import ast
import difflib
import itertools
import json
from pathlib import Path

for path in itertools.cycle(sorted(Path(json.__file__).parents[1].glob("[a-f]*.py"))):
    source = path.read_text()
    printed = ast.unparse(ast.parse(source))
    json.dumps(list(difflib.unified_diff(source.splitlines(), printed.splitlines())))
