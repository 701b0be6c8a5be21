from dataclasses import replace

import numpy as np
import pytest

from tests.support.streaming import bench
from waferlab.firmware import SMALL, WSE2, WSE3, InputError
from waferlab.firmware.wse.streaming import firmware
from waferlab.firmware.wse.streaming.commands import Column, Mark, Walk
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target

TARGET = Target(WSE2, 3, 4)
VALUES = np.arange(3 * 4 * 24, dtype=np.float32).reshape(3, 4, 24)  # [x, y, place]


def after(write, target=TARGET, **options):
    """Each PE starts with its 24 values, and `write(column, x, source, result)` commands it."""
    with bench(target, **options) as mesh:
        source, result = (mesh.matrix(3, 4, 24) for _ in range(2))
        mesh.put(source, VALUES)
        columns = [Column(target.arch) for _ in range(3)]
        for x, column in enumerate(columns):
            column.fill(Walk(result.address, (24,)), 0)
            write(column, x, source.address, result.address)
        mesh.obey([each.words() for each in columns])
        return mesh.device.read(result.address, np.float32, 24).swapaxes(0, 1)


@pytest.mark.parametrize("arch", [WSE2, WSE3])
def test_a_row_is_a_ring(arch):
    def write(column, x, source, result):
        if x == 0:
            column.transfer("mov32", Sink.EAST, Walk(source, (24,)))
            column.transfer("mov32", Walk(result, (24,)), Source.WEST)
        else:
            column.transfer("mov32", Walk(result, (24,)), Source.WEST)
            column.transfer("mov32", Sink.EAST, Walk(source, (24,)))

    assert (after(write, Target(arch, 3, 4)) == np.roll(VALUES, 1, 0)).all()


def test_rows_are_chosen_within_a_period():
    def write(column, x, source, result):
        with column.together():
            with column.rows(1, period=2):
                column.transfer("mov32", Sink.NORTH, Walk(source, (24,)))
            with column.rows(0, period=2):
                column.transfer("fadds", Walk(result, (24,)), Walk(source, (24,)), Source.SOUTH)

    found = after(write, lockstep=True)
    assert (found[:, ::2] == VALUES[:, ::2] + VALUES[:, 1::2]).all()
    assert not found[:, 1::2].any()


def test_loops_nest_and_span_many_packets():
    def write(column, x, source, result):
        total = Walk(result, (24,))
        for _ in range(40):
            with column.repeat(2), column.repeat(x + 1):
                column.transfer("fadds", total, total, Walk(source, (24,)))

    assert (after(write) == VALUES * 80 * np.arange(1, 4)[:, None, None]).all()


def test_a_walk_has_four_dimensions():
    def write(column, x, source, result):
        turned = Walk(source + 4 * 12, (2, 3, 2, 2), (1, 2, 6, -12))
        column.transfer("mov32", Walk(result, (24,)), turned)

    turned = VALUES.reshape(3, 4, 2, 2, 3, 2)[:, :, ::-1].transpose(0, 1, 5, 4, 3, 2)
    assert (after(write) == turned.reshape(3, 4, 24)).all()


def test_marks_count_the_words_and_the_cycles_between_them():
    column = Column(WSE2)
    column.command("mark")
    column.raw(())
    column.fill(Walk(firmware.first_free(WSE2), (1000,)), 0)
    column.command("mark")
    with bench(Target(WSE2, 3, 1)) as mesh:
        _, replies = mesh.obey([column.words()] * 3, [10] * 3)
    between = Mark(*np.diff(replies[1].reshape(2, 5), axis=0)[0])
    assert (between.words, between.multiply_adds) == (6, 0)
    assert between.cycle == 596


def test_a_tile_that_is_too_small_is_refused():
    with pytest.raises(InputError, match="needs a tile with 10 program colors, and small has 5"):
        firmware.program(SMALL, 2, 2)


def test_a_tile_with_too_little_memory_for_the_program_is_refused():
    with pytest.raises(InputError, match="with 16,384 bytes of SRAM, and wse2 has 8,192"):
        firmware.program(replace(WSE2, sram_bytes=8192), 2, 2)


def test_a_multicast_needs_only_one_microthread():
    def write(column, x, source, result):
        if x == 2:
            column.transfer("mov32", Walk(result, (24,)), Walk(source, (24,)))
        column.tee(result, 24, Source.EAST if x < 2 else None, Sink.WEST if x else None)

    target = Target(replace(WSE2, microthreads=1), 3, 4)
    assert (after(write, target, backend="model", threads=None) == VALUES[2]).all()
