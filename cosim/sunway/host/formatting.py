"""C's `printf`, for arguments that lie in a core's memory. The host's C library writes numbers."""

import ctypes
import errno
import re
from typing import Any

import numpy as np

from waferlab.cosim.sunway.space import Space

_CONVERSION = re.compile(
    rb"%(?:(?P<position>[1-9]\d{0,3})\$)?(?P<flags>[-+ #0']*)(?P<width>\*|\d*)"
    rb"(?:\.(?P<precision>\*|\d*))?(?P<length>hh|ll|[hlLqjzt]?)(?P<kind>[diouxXeEfFgGaAcspn%])"
)
_INTEGER_BYTES = {b"hh": 1, b"h": 2, b"": 4}  # the others have 8
_WIDEST = 1 << 24

_snprintf = ctypes.CDLL(None).snprintf
_snprintf.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p


class _Arguments:
    """A `va_list` of RISC-V, which is the address of a row of 8-byte slots."""

    def __init__(self, space: Space, address: int) -> None:
        self._space, self._first, self._next = space, address, address

    def take(self, size: int, position: bytes | None = None) -> bytes:
        if position:
            self._next = self._first + 8 * (int(position) - 1)
        slot = max(size, 8)
        address = self._next + slot - 1 & -slot
        self._next = address + slot
        return self._space.read(address, size)

    def integer(self, size: int, position: bytes | None = None, *, signed: bool = False) -> int:
        return int.from_bytes(self.take(size, position), "little", signed=signed)


def formatted(space: Space, template: int, arguments: int) -> bytes:
    """What is not a conversion of C's stays as it is."""
    text, values, output, done = space.string(template), _Arguments(space, arguments), [], 0
    for found in _CONVERSION.finditer(text):
        output.append(text[done : found.start()])
        done = found.end()
        if found["kind"] == b"n":
            count = sum(map(len, output)).to_bytes(8, "little")
            size = _INTEGER_BYTES.get(found["length"], 8)
            space.write(values.integer(8, found["position"]), count[:size])
        else:
            output.append(_converted(space, values, found))
    return b"".join([*output, text[done:]])


def _converted(space: Space, values: _Arguments, found: re.Match[bytes]) -> bytes:
    position, flags, width_text, precision_text, length, kind = found.groups()
    if kind == b"%":
        return kind
    width, precision = (
        values.integer(4, signed=True) if each == b"*" else int(each[:20] or 0)
        for each in (width_text, b"-1" if precision_text is None else precision_text)
    )
    if max(abs(width), precision * (kind != b"s")) > _WIDEST:
        raise OSError(errno.EOVERFLOW, "")
    value: Any
    if kind in b"cs":
        text = _text(space, values, found, _WIDEST if precision < 0 else precision)
        return text.ljust(abs(width)) if b"-" in flags or width < 0 else text.rjust(width)
    if kind == b"p":
        flags, length, kind = flags + b"#", b"l", b"x"
    if kind in b"diouxX":
        number = values.integer(_INTEGER_BYTES.get(length, 8), position, signed=kind in b"di")
        value, length = ctypes.c_longlong(number), b"ll"
    elif length == b"L":
        value = _long_double(values.integer(16, position))
    else:
        value, length = ctypes.c_double.from_buffer_copy(values.take(8, position)), b""
    conversion = b"%" + flags.replace(b"'", b"") + b"*.*" + length + kind
    given = conversion, width, precision, value
    buffer = ctypes.create_string_buffer(_snprintf(None, 0, *given) + 1)
    _snprintf(buffer, len(buffer), *given)
    return buffer.value


def _text(space: Space, values: _Arguments, found: re.Match[bytes], most: int) -> bytes:
    value, is_wide = values.integer(8, found["position"]), found["length"] == b"l"
    if found["kind"] == b"c":
        return _utf_8(value) if is_wide else bytes([value & 0xFF])
    if not value:
        return b"(null)"[:most]
    if not is_wide:
        return space.string(value, most)
    text = bytearray()
    while len(text) < most and (letter := space.unpack("I", value)[0]):
        if len(text) + len(code := _utf_8(letter)) > most:
            break
        text, value = text + code, value + 4
    return bytes(text)


def _utf_8(letter: int) -> bytes:
    return (letter & 0xFFFF_FFFF).to_bytes(4, "little").decode("utf-32-le", "replace").encode()


def _long_double(bits: int) -> ctypes.c_longdouble:
    """An IEEE quad, rounded to the host's own `long double`."""
    exponent, fraction = bits >> 112 & 0x7FFF, bits & (1 << 112) - 1
    if exponent == 0x7FFF:
        value = np.longdouble("nan" if fraction else "inf")
    else:
        high, low = divmod(fraction | bool(exponent) << 112, 1 << 56)
        whole = np.ldexp(np.longdouble(np.uint64(high)), 56) + np.longdouble(np.uint64(low))
        value = np.ldexp(whole, max(exponent, 1) - 16383 - 112)
    return ctypes.c_longdouble.from_buffer_copy((-value if bits >> 127 else value).tobytes())
