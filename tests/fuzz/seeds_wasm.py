"""A module with an export and a name section."""


def sized(content):
    return bytes([len(content)]) + content


def write_seeds(directory):
    exports = b"\7" + sized(b"\1" + sized(b"run") + b"\0\2")
    functions = b"\2" + b"\0" + sized(b"first") + b"\1" + sized(b"second")
    names = sized(b"name") + b"\0" + sized(sized(b"title")) + b"\1" + sized(functions)
    (directory / "named").write_bytes(b"\0asm\1\0\0\0" + exports + b"\0" + sized(names))
