import numpy as np
import pytest

from tests.cosim.tensix.model.rig import Rig, do, handle, issue
from waferlab.cosim.tensix.model.tiles import faced, square
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.commands import SCRATCH, Format, Function, Immediate, Op, Shape, Src
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import Blocked

A, B = np.random.default_rng(0).integers(-7, 8, (2, 32, 32)).astype(np.float32)
BOTH = issue(Op.UNPACK, src=Src.A, format=Format.FP32, address=0) + issue(
    Op.UNPACK, src=Src.B, format=Format.FP32, address=0x1000
)


def math(op, **fields):
    return issue(op, wide=1, **fields)


def calculate(commands, a=A, b=B, unpack=BOTH):
    rig = Rig()
    rig.put(0, faced(a))
    rig.put(0x1000, faced(b))
    pack = issue(Op.PACK, wide=1, format=Format.FP32, address=0x2000) + issue(Op.RELEASE)
    state = rig.run({Core.UNPACK: unpack, Core.MATH: commands + issue(Op.COMMIT), Core.PACK: pack})
    assert not state.halt
    assert not state.heads
    return square(rig.get(0x2000, 1024, np.float32))


def only(part, values):
    whole = np.zeros_like(A)
    whole[part] = values
    return whole


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (math(Op.MATMUL), B @ A),
        (math(Op.MATMUL, transpose=1, fidelity=3), B @ A.T),
        (math(Op.MATMUL, shape=Shape.ROW), only(0, (B @ A)[0])),
        (math(Op.MATMUL, keep=3) + math(Op.MATMUL, accumulate=1), 2 * B @ A),
        (math(Op.ADD, shape=Shape.ROW), A + B[0]),
        (math(Op.SUBTRACT, shape=Shape.COLUMN), A - B[:, :1]),
        (math(Op.MULTIPLY, shape=Shape.ELEMENT), A * B[0, 0]),
        (math(Op.COPY, src=Src.A, transpose=1), A.T),
        (math(Op.MAX, shape=Shape.COLUMN), only(np.s_[:, 0], A.max(axis=1))),
        (
            math(Op.ADD, keep=3, tile=SCRATCH)
            + math(Op.MOVE, src=Src.A, tile=SCRATCH)
            + math(Op.MULTIPLY),
            (A + B) * B,
        ),
    ],
    ids=lambda _: "",
)
def test_matrix_commands(commands, expected):
    np.testing.assert_array_equal(calculate(commands), expected)


def test_a_cleared_tile_does_not_count_as_zeros_in_a_maximum():
    result = calculate(math(Op.MAX, shape=Shape.ELEMENT, accumulate=1), a=A - 20)
    assert result[0, 0] == -13


def test_both_halves_of_a_word_reach_dst():
    words = np.random.default_rng(1).integers(0, 2**32, (32, 32), np.uint32)
    unpack = issue(Op.UNPACK, src=Src.A, format=Format.HIGH)
    unpack += issue(Op.UNPACK, src=Src.B, format=Format.LOW)
    result = calculate(math(Op.COPY, src=Src.A | Src.B), a=words, unpack=unpack)
    np.testing.assert_array_equal(result.view(np.uint32), words)


def test_a_stride_reads_rows():
    unpack = issue(Op.UNPACK, src=Src.A, format=Format.FP32, stride=8)
    result = calculate(math(Op.COPY, src=Src.A), unpack=unpack)
    np.testing.assert_array_equal(result, faced(A).reshape(32, 32))


def test_a_vector_program_runs_on_the_chosen_faces():
    two = int(np.float32(2).view(np.uint32))
    commands = (
        math(Op.COPY, src=Src.A)
        + math(Op.DEFINE, function=Function.LOAD, d=1)
        + math(Op.DEFINE, function=Function.INDEX, d=2)
        + math(Op.DEFINE, function=Function.TO_FLOAT, d=2, a=2)
        + math(
            Op.DEFINE, function=Function.FMA, a=1, c=2, immediate=Immediate.B, value=two, negate_c=1
        )
        + math(Op.DEFINE, function=Function.STORE)
        + math(Op.RUN, faces=0b0010)
    )
    expected = A.copy()
    expected[:16, 16:] = (2 * A - np.arange(1024).reshape(32, 32))[:16, 16:]
    np.testing.assert_array_equal(calculate(commands), expected)


def test_a_queued_push_waits_for_the_commands_before_it():
    state = Rig().run({Core.PACK: issue(Op.WAIT) + do("cb.push", handle(3, 4), 2)})
    assert state.heads[Core.PACK].blocked is Blocked.DST
    assert state.buffers[3][:3] == (0, 2, 2)


@pytest.mark.parametrize(
    ("core", "source", "cause"),
    [
        (Core.MATH, issue(Op.GRANT, src=Src.A), Fault.BAD_COMMAND),
        (Core.MATH, issue(Op.MAX), Fault.BAD_COMMAND),
        (Core.MATH, issue(Op.DEFINE, function=Function.ADD), Fault.BAD_COMMAND),
        (Core.MATH, issue(Op.DEFINE, wide=1) + issue(Op.RUN), Fault.BAD_COMMAND),
        (Core.MATH, issue(Op.DEFINE) * 129, Fault.BAD_COMMAND),
        (Core.MATH, issue(Op.ADD, wide=1, tile=4), Fault.DST_RANGE),
        (Core.PACK, issue(Op.PACK, tile=SCRATCH, address=1), Fault.DST_RANGE),
        (Core.PACK, issue(Op.PACK, address=8), Fault.MISALIGNED),
        (Core.UNPACK, issue(Op.UNPACK, src=1, address=SMALL.l1_bytes - 2032), Fault.OUTSIDE_L1),
        (Core.READER, issue(Op.WAIT), Fault.WRONG_CORE),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_refusals(core, source, cause):
    assert Rig().run({core: source}).halt[:2] == (cause, core)
