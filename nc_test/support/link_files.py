"""Making links with `ncref link`, and by hand as docs/reference/formats.md describes them."""

import json
import struct

from support.commands import ncref

JSON_AT = 116


def link(*arguments, **options):
    """The last argument is the link, which is returned."""
    *sources, path = arguments
    ncref("link", *sources, "-o", path, **options)
    return path


def refusal(*arguments, **options):
    *sources, path = arguments
    result = ncref("link", *sources, "-o", path, check=False, **options)
    assert result.returncode != 0
    return result.stderr


def contents(path):
    return json.loads(path.read_bytes()[JSON_AT:].partition(b"\0")[0])


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def forge(path, *sources, options=(), version=1):
    """Any link, also one that the command refuses to write. Only ncref can open it."""
    text = json.dumps({"sources": list(map(str, sources)), "options": options}).encode() + b"\0"
    text += bytes((1021 - JSON_AT - len(text)) % 1024)
    superblock = b"\x89HDF\r\n\x1a\n" + struct.pack("<32xQ48x", JSON_AT + len(text))
    head = b"\nncref link\n" + struct.pack("<II", version, _crc32c(text))
    path.write_bytes(superblock + head + text)
    return path
