import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from waferlab.firmware import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    WSE2,
    InputError,
    Program,
    Rect,
    assemble,
)
from waferlab.firmware.image import Image, Symbol
from waferlab.firmware.wse.fabric import route_word
from waferlab.firmware.wse.registers import CODE_END, ROUTES, STACK_LIMIT, STREAM_OUT, TASK

SAVED = [Path(__file__).with_name(f"version{version}.program") for version in (1, 2, 3)]
SOURCE = """
        .route 2, RAMP, EAST
        .task 5, main
main:   host.done
        task.end
        .data
answer: .word 42
        .bss
buffer: .zero 12
"""


def sample():
    program = Program(3, 2, replace(WSE2, name="mine", colors=22))
    program.place(assemble(SOURCE, name="sample.s"), Rect(0, 0, 2, 2))
    program.route(2, rx=WEST, tx=(RAMP, EAST), where=Rect(1, 0, 1, 2))
    program.stream_in(3, Rect(0, 1))
    program.stream_out(17, Rect(1, 0))
    return program


def assert_is_the_sample(program):
    assert (program.width, program.height, program.arch.colors) == (3, 2, 22)
    assert program.arch.input_queues == (6, 6, 4, 4, 2, 2, 2, 2)
    assert program.image_index.tolist() == [[0, 0, -1]] * 2
    (image,) = program.images
    answer = image.symbols["answer"]
    assert image.data[answer.address :][:4] == bytes([42, 0, 0, 0])
    assert image.symbols["buffer"] == Symbol(image.size - 12, 12)
    assert str(program.source(1, 1, 4)) == "sample.s:5: task.end"
    assert program.streams_in(3).tolist() == [[0, 0, 0], [1, 0, 0]]
    loop = route_word([RAMP], [RAMP])
    registers = {address: values.tolist() for address, values in program.registers()}
    assert registers == {
        TASK.at(5): [[1, 1, 0]] * 2,
        CODE_END.address: [[8, 8, 0]] * 2,
        STACK_LIMIT.address: [[image.size, image.size, 0]] * 2,
        STREAM_OUT.at(0): [[0, 0, 0]] * 2,
        STREAM_OUT.at(1): [[0, 2, 0], [0, 0, 0]],
        ROUTES.at(2): [[route_word([RAMP], [EAST]), route_word([WEST], [RAMP, EAST]), 0]] * 2,
        ROUTES.at(3): [[0, 0, 0], [loop, 0, 0]],
        ROUTES.at(17): [[0, loop, 0], [0, 0, 0]],
    }


def test_save_and_load_keep_everything_and_repeat_their_bytes(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    sample().save(first)
    loaded = Program.load(first)
    assert_is_the_sample(loaded)
    assert loaded.images == sample().images
    loaded.save(second)
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.stem)
def test_a_file_of_each_version_opens_and_saves_again(saved, tmp_path):
    assert_is_the_sample(Program.load(saved))
    Program.load(saved).save(tmp_path / "again")
    assert_is_the_sample(Program.load(tmp_path / "again"))


def patches_of(program):
    return [(mask.tolist(), at, data[mask].tolist()) for mask, at, data in program.patched()]


def patched_sample():
    program = sample()
    address = program.images[0].symbols["answer"].address
    program.patch(address, np.array([[1], [0x302]], ">u2"), Rect(1, 0, 1, 2))
    return program, address


def test_a_patch_is_saved_and_goes_with_its_image():
    made, address = patched_sample()
    for program in (made, Program.load(SAVED[2])):
        assert patches_of(program) == [([[0, 1, 0]] * 2, address, [[1, 0], [2, 3]])]
        program.place(assemble(SOURCE, name="sample.s"), Rect(1, 0))
        assert patches_of(program) == [([[0, 0, 0], [0, 1, 0]], address, [[2, 3]])]
        assert len(program.images) == 1


def test_placing_each_pes_own_image():
    program, _ = patched_sample()
    images = [Image(b"a", 4, 0), program.images[0], Image(b"a", 8, 0)]
    program.place_each(images, np.array([[2, 1, -1], [-1, 0, 0]]))
    assert program.image_index.tolist() == [[2, 0, -1], [0, 1, 1]]
    assert program.images == [images[1], images[0], images[2]]
    assert program.patches == []


@pytest.mark.parametrize(
    ("address", "shape", "where", "message"),
    [
        (8, (2, 1), Rect(0, 0), "a row of numbers for each of the 1 PEs"),
        (8, (1, 1), Rect(2, 0), "needs an image"),
        (4, (1, 1), Rect(0, 0), "not all an image's data"),
        (8, (1, 99), Rect(0, 0), "0x0008 to 0x006a are not all"),
    ],
)
def test_a_wrong_patch(address, shape, where, message):
    with pytest.raises(InputError, match=message):
        sample().patch(address, np.zeros(shape, np.uint8), where)


def test_a_cut_off_file_says_so(tmp_path):
    whole, path = SAVED[-1].read_bytes(), tmp_path / "cut"
    for length in range(2, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut is cut off or damaged"):
            Program.load(path)


def test_a_flipped_byte_is_refused_or_harmless(tmp_path):
    whole, path = SAVED[-1].read_bytes(), tmp_path / "flipped"
    for index in range(0, len(whole), 5):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 0xFF]) + whole[index + 1 :])
        try:
            loaded = Program.load(path)
        except InputError:
            continue
        assert_is_the_sample(loaded)


def test_foreign_and_newer_files(tmp_path):
    path = tmp_path / "file"
    for data, message in ((b"", "is empty"), (b"main: nop\n", "is not a waferlab program")):
        path.write_bytes(data)
        with pytest.raises(InputError, match=message):
            Program.load(path)
    for member, message in (("other", "is not a waferlab"), ("waferlab.json", "version 99.*upgr")):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(member, json.dumps({"format": "waferlab program", "version": 99}))
        with pytest.raises(InputError, match=message):
            Program.load(path)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda p: p.route(27, WEST, EAST), "color 27 does not exist.* 0 to 23"),
        (lambda p: p.route(-1, WEST, EAST), "color -1 does not exist"),
        (lambda p: p.route(24, WEST, EAST), "color 24 belongs to the host"),
        (lambda p: p.stream_in(26), "belongs to the host"),
        (lambda p: p.stream_out(40), "does not exist"),
        (lambda p: p.route(0, "west", EAST), "rx must be a Direction"),
        (lambda p: p.place(Image(b"", 49_160, 0)), "8 more than a PE's 49,152"),
        (lambda _: Program(0, 1), "width must be 1 to 2048"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(InputError, match=message):
        action(Program(2, 2))


def test_check_names_each_kind_of_bad_route():
    program = Program(4, 3)
    program.place(assemble(".route 0, RAMP, EAST\ntask.end"), Rect(0, 0, 4, 2))
    program.route(1, rx=NORTH, tx=(), where=Rect(1, 1))
    program.route(2, rx=WEST, tx=RAMP, where=Rect(0, 1, 1, 2))
    assert program.check() == [
        "color 0 at PEs (3, 0..1) is routed off the east edge",
        "color 0 at PEs (0..2, 0..1) has no receiver: "
        "the PE to the east does not receive it from the west",
        "color 1 at PE (1, 1) has no transmit direction",
        "color 2 at PE (0, 2) has no receiver: it goes down the ramp, but no image is placed there",
    ]


def test_a_stream_may_leave_by_an_edge_or_a_bare_ramp():
    program = Program(2, 1)
    program.route(0, rx=WEST, tx=(EAST, RAMP))
    program.stream_out(0)
    assert program.check() == []


def test_a_loop_is_named_without_its_tails():
    program = Program(4, 2)
    program.stream_out(0, Rect(3, 0))
    for x, y, rx, tx in [
        (0, 0, RAMP, EAST),
        (1, 0, (WEST, SOUTH), EAST),
        (2, 0, WEST, (SOUTH, EAST)),
        (3, 0, WEST, RAMP),
        (2, 1, NORTH, WEST),
        (1, 1, EAST, NORTH),
    ]:
        program.route(0, rx, tx, Rect(x, y))
    assert program.check() == ["color 0 at PEs (1..2, 0..1) is routed in a loop"]
    program.route(0, WEST, EAST, Rect(1, 0))
    assert not any("loop" in warning for warning in program.check())


def test_a_snake_through_a_whole_wafer(tmp_path):
    width, height = 757, 996
    y, x = np.indices((height, width))
    eastwards = y % 2 == 0
    program = Program(width, height)
    program.route(0, (WEST, NORTH), EAST, eastwards)
    program.route(0, (EAST, NORTH), WEST, ~eastwards)
    program.route(0, (WEST, EAST), SOUTH, np.where(eastwards, x == width - 1, x == 0))
    program.save(tmp_path / "wafer")
    assert Program.load(tmp_path / "wafer").check() == [
        "color 0 at PE (0, 995) is routed off the south edge"
    ]
    assert (tmp_path / "wafer").stat().st_size < 100_000


def test_the_public_packages_do_not_import_the_rtl_tools():
    script = (
        "import sys, waferlab.firmware, waferlab.cosim;"
        "print({'amaranth', 'cocotb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
