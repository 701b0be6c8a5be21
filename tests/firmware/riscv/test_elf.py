import random
import struct
import tracemalloc

import pytest

from tests.firmware.riscv.elf_writer import (
    ALLOC,
    FILE,
    FIRST_SECTION,
    FUNC,
    GLOBAL,
    LOCAL,
    NOTYPE,
    OBJECT,
    WRITE,
    Section,
    compressed,
    debug_sections,
    executable,
    text,
)
from waferlab.firmware.errors import InputError
from waferlab.firmware.image import Symbol
from waferlab.firmware.riscv.elf import MAX_ELF_BYTES, Segment, read_elf

BASE = 0x8000_0000
RAM = range(BASE, BASE + 0x1000)
CODE = text(BASE, bytes(range(32)))
DATA = Section(".data", b"abcd", BASE + 0x100, ALLOC | WRITE, zeros=12)
LINES = BASE, (1, 10, 8), (2, 3, 4), (1, 0, 4), (1, 11, 4)
WHOLE = executable(CODE, DATA, *debug_sections(5, LINES), symbols=[("f", BASE, 8, FUNC, 1)])


@pytest.fixture
def load(tmp_path):
    def load(data, *memories):
        path = tmp_path / "a.elf"
        path.write_bytes(data)
        return read_elf(path, memories) if memories else read_elf(path)

    return load


def patched(data, offset, code, *values):
    data = bytearray(data)
    struct.pack_into(code, data, offset, *values)
    return bytes(data)


def places(program):
    return {address: (line.file, line.line) for address, line in program.lines.items()}


def test_segments_and_entry(load):
    program = load(executable(DATA, CODE, entry=BASE + 8), RAM)
    assert program.segments == (Segment(BASE, CODE.data, 32), Segment(BASE + 0x100, b"abcd", 16))
    assert (program.entry, program.code_end, program.lines) == (BASE + 8, BASE + 32, {})


def test_contents_of_any_window(load):
    program = load(WHOLE)
    whole = bytes(8) + CODE.data.ljust(0x100, b"\0") + b"abcd" + bytes(24)
    for start in range(0, len(whole), 3):
        for stop in range(start, len(whole), 7):
            assert program.contents(range(BASE - 8 + start, BASE - 8 + stop)) == whole[start:stop]


def test_high_addresses_and_zeros_cost_no_memory(load):
    load(WHOLE)  # imports what it needs
    tracemalloc.start()
    program = load(executable(CODE, DATA._replace(zeros=1 << 30)))
    assert program.contents(RAM)[0x100:0x108] == b"abcd\0\0\0\0"
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert program.segments[1].size == (1 << 30) + 4
    assert peak < 2 * MAX_ELF_BYTES  # reading reserves room for the largest file


def test_data_go_to_their_load_address_without_their_zeros(load):
    in_rom = DATA._replace(address=0x2000, load_address=BASE + 32)
    assert load(executable(CODE, in_rom), RAM).segments[1] == Segment(BASE + 32, b"abcd", 4)


def test_the_files_own_headers_are_loaded_only_if_there_is_room(load):
    data = executable(CODE, headers_loaded=True)
    assert load(data, RAM).segments == (Segment(BASE, CODE.data, 32),)
    assert load(data).contents(range(BASE - FIRST_SECTION, BASE))[:4] == b"\x7fELF"


def test_each_segment_may_have_a_memory_of_its_own(load):
    program = load(executable(CODE, DATA._replace(address=0)), RAM, range(16))
    assert [each.address for each in program.segments] == [0, BASE]


def test_a_file_without_sections_still_loads(load):
    program = load(patched(patched(WHOLE, 32, "<I", 0), 48, "<2H", 0, 0))
    assert (program.segments, program.code_end) == (load(WHOLE).segments, BASE + 32)
    assert (program.symbols, program.lines) == ({}, {})


def test_symbols(load):
    symbols = [
        ("main.c", 0, 0, LOCAL | FILE, 0xFFF1),
        ("$xrv32i2p1", BASE, 0, LOCAL | NOTYPE, 1),
        (".L4", BASE + 4, 0, LOCAL | NOTYPE, 1),
        ("helper", BASE + 8, 4, LOCAL | FUNC, 1),
        ("count", BASE + 0x104, 4, LOCAL | OBJECT, 2),
        ("count", BASE + 0x100, 4, GLOBAL | OBJECT, 2),
        ("stack_top", BASE + 0x1000, 0, GLOBAL | NOTYPE, 0xFFF1),
        ("undefined", 0, 0, GLOBAL | NOTYPE, 0),
    ]
    assert load(executable(CODE, DATA, symbols=symbols)).symbols == {
        "helper": Symbol(BASE + 8, 4),
        "count": Symbol(BASE + 0x100, 4),
        "stack_top": Symbol(BASE + 0x1000, 0),
    }


@pytest.mark.parametrize("pack", [lambda section: section, compressed], ids=["plain", "zlib"])
@pytest.mark.parametrize("version", [4, 5])
def test_source_lines(load, version, pack):
    dropped, last = (0, (1, 40, 16)), (BASE + 28, (2, 9, 16))
    sections = map(pack, debug_sections(version, last, dropped, LINES))
    assert places(load(executable(CODE, *sections))) == {
        BASE: ("/home/main.c", 10),
        BASE + 4: ("/home/main.c", 10),
        BASE + 8: ("/home/include/sum.h", 3),
        BASE + 16: ("/home/main.c", 11),
        BASE + 28: ("/home/include/sum.h", 9),
    }


@pytest.mark.parametrize(
    ("sizes", "lines"),
    [([8], [1, 1]), ([4, 8, 12], [2, 2]), ([4], []), ([8, 8], [])],
    ids=["alone", "among dropped ones", "only a dropped one", "ambiguous"],
)
def test_lines_of_dropped_functions_are_not_given_to_code_at_address_0(load, sizes, lines):
    at_zero = [(0, (1, line, size)) for line, size in enumerate(sizes, 1)]
    sections = debug_sections(5, *at_zero, (8, (1, 30, 4)))
    program = load(executable(text(0, bytes(12)), *sections))
    assert [each.line for each in program.lines.values()] == [*lines, 30]


WIDE = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<2H", 2, 243).ljust(48, b"\0")
REFUSED = {
    "is not an ELF file": b"int main() {}\n",
    "is for another processor \\(EM_ARM\\), not for RISC-V": executable(CODE, machine=40),
    "is for 64-bit RISC-V; build it with -march=rv32im -mabi=ilp32": WIDE,
    "is for big-endian RISC-V": patched(patched(WIDE, 4, "2B", 1, 2), 16, ">2H", 2, 243),
    "is a relocatable object; link it": executable(CODE, kind=1),
    "is not a static executable;": executable(CODE, kind=3),
    "is not a static executable; link it with -static": patched(WHOLE, 84, "<I", 3),
    "uses compressed instructions": executable(CODE, flags=1),
    "uses floating-point registers": executable(CODE, flags=2),
    "starts at 0x0, where it has no instruction": executable(CODE, entry=0),
    "starts at 0x80000002,": executable(CODE, entry=BASE + 2),
    "starts at 0x80000100,": executable(CODE, DATA, entry=DATA.address),
    "has two segments that overlap at 0x8000001c": executable(
        CODE, DATA._replace(address=BASE + 28)
    ),
    "does not fit: it needs 0x80000100 to 0x80001000; memory is 0x80000000 to 0x80000fff": (
        executable(CODE, DATA._replace(zeros=0xEFD))
    ),
    "does not fit: it needs 0x7ffffffc to": executable(text(BASE - 4, CODE.data)),
    "is cut short: it has 300 bytes|is damaged or cut short": WHOLE[:300],
    "is cut short: it has .* but refers to 1,000,032": patched(WHOLE, 56, "<I", 1_000_000),
    "is damaged: a segment has more data than room": patched(WHOLE, 72, "<I", 31),
    "unpacks to more than the limit of 64 MiB": executable(
        CODE, *(compressed(each, 1 << 30) for each in debug_sections(5, LINES))
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(load, message):
    with pytest.raises(InputError, match=rf"a\.elf ({message})"):
        load(REFUSED[message], RAM)


def test_refuses_a_file_that_is_too_large_or_absent(tmp_path):
    path = tmp_path / "a.elf"
    with pytest.raises(InputError, match=r"cannot read .*a\.elf: No such file"):
        read_elf(path)
    with path.open("wb") as file:
        file.write(WHOLE)
        file.truncate(MAX_ELF_BYTES + 1)
    with pytest.raises(InputError, match="is larger than the limit of 64 MiB"):
        read_elf(path)


def test_refuses_a_file_cut_at_any_length(load):
    for length in range(4, len(WHOLE), 5):
        with pytest.raises(InputError, match="cut short"):
            load(WHOLE[:length])


def test_any_damage_gives_a_program_that_fits_or_a_message_of_one_line(load):
    generator, messages = random.Random(0), []
    for _ in range(400):
        data = patched(WHOLE, generator.randrange(len(WHOLE)), "B", generator.getrandbits(8))
        try:
            program = load(data, RAM)
        except InputError as error:
            messages.append(str(error))
        else:
            assert all(each.address in RAM and each.end <= RAM.stop for each in program.segments)
    assert len(messages) > 40
    assert all(message.isprintable() for message in messages)
