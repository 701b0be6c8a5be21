"""What the matrix unit's commands make of A, B and D."""

import numpy as np

from waferlab.cosim.tensix.model import matrix
from waferlab.cosim.tensix.model.commands import Command
from waferlab.cosim.tensix.model.floats import HALF, UPPER_HALF, from_rank, rank
from waferlab.cosim.tensix.model.matrix import SIGN, Bits
from waferlab.cosim.tensix.model.registers import Dst, DstTile
from waferlab.cosim.tensix.model.tiles import faced, square
from waferlab.firmware.tensix.commands import Op, Shape, Src

_PARTS = {
    Shape.WHOLE: np.s_[:, :],
    Shape.ROW: np.s_[:1, :],
    Shape.COLUMN: np.s_[:, :1],
    Shape.ELEMENT: np.s_[:1, :1],
}
_REDUCED_AXES = {Shape.ROW: (0,), Shape.COLUMN: (1,), Shape.ELEMENT: (0, 1)}
_NEEDS = {
    **dict.fromkeys((Op.MATMUL, Op.ADD, Op.SUBTRACT, Op.MULTIPLY), (Src.A, Src.B)),
    Op.MAX: (Src.A,),
}


def needs(command: Command) -> tuple[Src, ...]:
    """The registers of which a math command needs a bank."""
    if command.op in (Op.COPY, Op.MOVE):
        return tuple(Src(command.fields.src))
    return _NEEDS.get(command.op, ())


def result(
    command: Command, src_a: Bits, src_b: Bits, dst: Dst, tile: DstTile, *, erratum: bool
) -> Bits:
    """The new D, of any command from MATMUL to MAX."""
    op, fields = command.op, command.fields
    a, b, part = square(src_a), square(src_b), _PARTS[fields.shape]
    a = a.T if fields.transpose else a
    d = square(dst.read(tile)) if fields.accumulate else np.zeros_like(b)
    phases, sums = fields.fidelity + 1, {"wide": tile.wide, "erratum": erratum}
    if op is Op.MATMUL:
        rows, columns = part
        within = matrix.matmul(a[:, columns], b[rows], d[part], phases=phases, **sums)
    elif op is Op.MAX:
        ranks = rank(a).max(axis=_REDUCED_AXES[fields.shape], keepdims=True)
        if fields.accumulate and not dst.starts_cleared(tile):
            ranks = np.maximum(ranks, rank(d[part]))
        within = from_rank(ranks)
    else:
        b = np.broadcast_to(b[part], b.shape)
        if op is Op.COPY:
            return faced({1: a, 2: b, 3: a & UPPER_HALF | b >> HALF}[fields.src])
        if op is Op.MULTIPLY:
            return faced(matrix.multiply(a, b, d, phases=phases, **sums))
        return faced(matrix.add(a, b ^ SIGN if op is Op.SUBTRACT else b, d, **sums))
    whole = np.zeros_like(b)
    whole[part] = within
    return faced(whole)
