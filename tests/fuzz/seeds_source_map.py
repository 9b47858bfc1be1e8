"""A plain source map, and an index map of two."""

import json

PLAIN = {
    "version": 3,
    "sourceRoot": "../src",
    "sources": ["a%20b.ts", None, "file:///c.ts", "webpack://app/\U00020bb7.ts"],
    "sourcesContent": ['let a = "\\";\n', None],
    "names": ["größe", "b"],
    "x_other": {"a": [1, True, {}]},
    "mappings": "AAAAA,IACIC,C;;gBEAA," + "CAAC," * 120 + "CCDD",
}


def write_seeds(directory):
    sections = [{"offset": {"line": line, "column": 3}, "map": PLAIN} for line in (0, 3)]
    (directory / "plain").write_text(json.dumps(PLAIN))
    (directory / "index").write_text(json.dumps({"version": 3, "sections": sections}, indent=1))
