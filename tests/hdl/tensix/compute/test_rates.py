"""Cycle counts, with an L1 that never stalls."""

import numpy as np
import pytest

from tests.hdl.tensix.compute.bench import BOTH, EVERY_ARCH, Bench
from waferlab.firmware.tensix.commands import Format, Op, Shape, Src

pytestmark = pytest.mark.parametrize("arch", EVERY_ARCH)


def periods(cycles):
    return set(np.diff(cycles).tolist())


@pytest.mark.parametrize(
    ("op", "fields", "sweeps"),
    [
        *((Op.MATMUL, {"fidelity": phases - 1}, 2 * phases) for phases in (1, 2, 3, 4)),
        (Op.MULTIPLY, {"fidelity": 3}, 4),
        (Op.ADD, {"fidelity": 3}, 1),
        (Op.COPY, {"src": Src.A}, 1),
        (Op.MOVE, {"src": Src.B}, 1),
        (Op.MAX, {"shape": Shape.ROW}, 2),
    ],
)
def test_matrix_commands_follow_each_other_with_no_gap(arch, op, fields, sweeps):
    bench = Bench(arch)
    for src in Src:
        bench.add(Op.GRANT, src=src)
    for _ in range(3):
        bench.add(op, accumulate=1, keep=BOTH, **fields)
    assert bench.run()
    cycles = sweeps * 64 // bench.arch.matrix_rows
    assert periods(bench.log["finished"]) == {cycles}
    assert bench.log["finished"][0] - bench.log[op][0] == cycles + bench.arch.matrix_latency - 1


def test_the_unpackers_keep_up_with_products_at_the_highest_fidelity(arch):
    bench = Bench(arch)
    if bench.arch.unpack_words < 5:
        pytest.skip("two tiles take these unpackers as long as a product")
    for _ in range(5):
        for src in Src:
            bench.add(Op.UNPACK, src=src, format=Format.BF16)
        bench.add(Op.POP, buffer=0, pages=1)
        bench.add(Op.POP, buffer=1, pages=1)
        bench.add(Op.MATMUL, accumulate=1, fidelity=3)
    assert bench.run()
    assert periods(bench.log["finished"]) == {512 // bench.arch.matrix_rows}


def test_the_unpackers_keep_up_with_the_lowest_fidelity_if_tiles_are_reused(arch):
    bench = Bench(arch)
    for _ in range(4):
        bench.add(Op.UNPACK, src=Src.A, format=Format.BF16)
        bench.add(Op.UNPACK, src=Src.B, format=Format.BF16)
        for tile in range(5):
            bench.add(Op.MATMUL, tile=tile, accumulate=1, keep=BOTH * (tile < 4))
    assert bench.run()
    assert periods(bench.log["finished"]) == {128 // bench.arch.matrix_rows}


ACCESSES = [(Format.BF16, 0, 32), (Format.FP32, 0, 64), (Format.BFP8, 0, 17), (Format.BF16, 4, 64)]


@pytest.mark.parametrize(("format", "stride", "accesses"), ACCESSES)
def test_a_tile_takes_a_cycle_for_each_access_and_one_more(arch, format, stride, accesses):
    bench = Bench(arch)
    bench.add(Op.COMMIT)
    for _ in range(2):
        bench.add(Op.UNPACK, src=Src.B, format=format, stride=stride)
        bench.add(Op.PACK, format=format, stride=stride)
    assert bench.run()
    for op, unit in ((Op.UNPACK, "unpacker_b"), (Op.PACK, "packer")):
        assert periods(bench.log[op]) == {accesses + 1}
        assert len(bench.log[unit]) == 2 * accesses


def test_a_packer_that_accumulates_takes_twice_as_long(arch):
    bench = Bench(arch)
    bench.add(Op.COMMIT)
    for _ in range(2):
        bench.add(Op.PACK, format=Format.BF16, accumulate=1)
    assert bench.run()
    assert periods(bench.log[Op.PACK]) == {65}


def test_the_unpackers_share_their_words(arch):
    bench = Bench(arch)
    for src in Src:
        bench.add(Op.UNPACK, src=src, format=Format.BF16)
    assert bench.run()
    reads = bench.log["unpacker_a"] + bench.log["unpacker_b"]
    assert max(reads) - min(reads) + 1 == {4: 64, 5: 52, 8: 33}[bench.arch.unpack_words]
