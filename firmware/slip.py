"""Frames on a byte stream: SLIP (RFC 1055), round some data and its CRC-32."""

import zlib

END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = 0xC0, 0xDB, 0xDC, 0xDD

_ESCAPES = [
    (bytes([ESCAPE]), bytes([ESCAPE, ESCAPED_ESCAPE])),
    (bytes([END]), bytes([ESCAPE, ESCAPED_END])),
]


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def framed(data: bytes) -> bytes:
    """It starts with an END too, which cuts off whatever noise came before."""
    body = data + _checksum(data)
    for plain, escaped in _ESCAPES:
        body = body.replace(plain, escaped)
    return bytes([END, *body, END])


def unframed(body: bytes) -> bytes | None:
    """The data in what lay between two ENDs, unless it is damaged."""
    for plain, escaped in reversed(_ESCAPES):
        body = body.replace(escaped, plain)
    return body[:-4] if len(body) > 4 and body[-4:] == _checksum(body[:-4]) else None
