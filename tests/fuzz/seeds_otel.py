"""A payload with a service and a key, and a thread's record."""


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def write_seeds(directory):
    service = field(1, field(1, b"service.name") + field(2, field(1, b"shop")))
    keys = field(1, b"threadlocal.attribute_key_map") + field(2, field(5, field(1, field(1, b"k"))))
    (directory / "payload").write_bytes(field(1, service) + field(2, keys))
    (directory / "record").write_bytes(bytes(8) + bytes(range(24)) + b"\1\0\4\0\0\2ab" + bytes(200))
