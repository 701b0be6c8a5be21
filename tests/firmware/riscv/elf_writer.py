"""Small RV32 executables, packed field by field from the ELF and DWARF specifications."""

import struct
import zlib
from typing import NamedTuple

PROGBITS, SYMTAB, STRTAB, NOBITS = 1, 2, 3, 8
WRITE, ALLOC, EXECUTE, COMPRESSED = 1, 2, 4, 0x800
LOCAL, GLOBAL = 0, 0x10
NOTYPE, OBJECT, FUNC, FILE = 0, 1, 2, 4
FIRST_SECTION = 0x100  # its offset in the file, after the headers


class Section(NamedTuple):
    name: str
    data: bytes
    address: int = 0
    flags: int = 0
    kind: int = PROGBITS
    zeros: int = 0  # that its segment has after the data
    load_address: int | None = None


def text(address, data):
    return Section(".text", data, address, ALLOC | EXECUTE)


def executable(
    *sections, symbols=(), entry=None, kind=2, machine=243, flags=0, headers_loaded=False
):
    """A segment for each section that is ALLOC. A symbol is (name, value, size, info, section)."""
    names, table = b"\0", bytes(16)
    for name, value, size, info, section in symbols:
        table += struct.pack("<3I2BH", len(names), value, size, info, 0, section)
        names += name.encode() + b"\0"
    sections = [*sections, Section(".symtab", table, kind=SYMTAB)]
    titles = [each.name for each in sections] + [".strtab"]
    names += b"".join(title.encode() + b"\0" for title in titles)
    sections.append(Section(".strtab", names, kind=STRTAB))

    body, segments, headers = b"", [], [bytes(40)]
    for each in sections:
        offset, size = FIRST_SECTION + len(body), len(each.data)
        link, entry_size = (len(sections), 16) if each.kind == SYMTAB else (0, 0)
        title = names.rindex(each.name.encode() + b"\0")
        fields = title, each.kind, each.flags, each.address, offset, size, link, 0, 1, entry_size
        headers.append(struct.pack("<10I", *fields))
        if each.flags & ALLOC:
            before = offset if headers_loaded and not body else 0
            address = each.address - before
            load = address if each.load_address is None else each.load_address
            place = offset - before, address, load, before + size, before + size + each.zeros
            segments.append(struct.pack("<8I", 1, *place, 5 if each.flags & EXECUTE else 6, 1))
        body += each.data

    start = sections[0].address if entry is None else entry
    header = b"\x7fELF\1\1\1".ljust(16, b"\0") + struct.pack(
        "<2H5I6H",
        *(kind, machine, 1, start, 52, FIRST_SECTION + len(body), flags),
        *(52, 32, len(segments), 40, len(headers), len(sections)),
    )
    return (header + b"".join(segments)).ljust(FIRST_SECTION, b"\0") + body + b"".join(headers)


def compressed(section, claimed_size=None):
    header = struct.pack("<3I", 1, claimed_size or len(section.data), 1)
    return section._replace(data=header + zlib.compress(section.data), flags=COMPRESSED)


def _sized(data):
    return struct.pack("<I", len(data)) + data


def debug_sections(version, *sequences):
    """One unit, built in /home, whose files 1 and 2 are main.c and include/sum.h.

    A sequence is its address, then (file, line, bytes of code) for each row. All are below 64.
    """
    program = b""
    for address, *rows in sequences:
        program += b"\0\5\2" + struct.pack("<I", address)
        previous = 1
        for file, line, size in rows:  # set the file, advance the line, copy, advance the pc
            program += bytes([4, file, 3, line - previous & 0x7F, 1, 2, size])
            previous = line
        program += b"\0\1\1"
    header = bytes([1, 1, 1, 0xFB, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
    if version == 5:
        header += b"\1\1\x08\2/home\0include\0"
        header += b"\2\1\x08\2\x0b\3first.c\0\0main.c\0\0sum.h\0\1"
        line_start, unit_start = b"\5\0\4\0", b"\5\0\1\4" + bytes(4)
    else:
        header += b"include\0\0main.c\0\0\0\0sum.h\0\1\0\0\0"
        line_start, unit_start = b"\4\0", b"\4\0" + bytes(4) + b"\4"
    return [
        Section(".debug_abbrev", b"\1\x11\0\x10\x17\x1b\x08\0\0\0"),  # stmt_list and comp_dir
        Section(".debug_info", _sized(unit_start + b"\1" + bytes(4) + b"/home\0")),
        Section(".debug_line", _sized(line_start + _sized(header) + program)),
    ]
